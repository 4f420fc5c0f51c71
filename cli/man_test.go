package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/term"
)

func TestManPages(t *testing.T) {
	dir := t.TempDir()
	if err := writeManPages(dir, rootCommand(&app.App{Out: &term.Stream{}, Status: &term.Stream{}})); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ page, want string }{
		{"kiln.1", "kiln-token(1)"},
		{"kiln.1", `--with-cuda='${CUDA_HOME}'`},
		{"kiln-token-create.1", ".SH NAME\nkiln-token-create - Make a token, and print it\n"},
		{"kiln-token-create.1", `\fB--json\fP`},
	} {
		if page, err := os.ReadFile(filepath.Join(dir, c.page)); !strings.Contains(string(page), c.want) {
			t.Errorf("%s lacks %q (%v):\n%s", c.page, c.want, err, page)
		}
	}
}
