package source

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/cas/tree"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestScope(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `git init -q; printf '*.o\n/build/\n/vendor/\n' >.gitignore; echo /doc/ >.kilnignore
		mkdir build vendor doc; touch vendor/kept.o doc/guide; git add -f vendor doc; git init -q library`)
	scope, err := FindScope(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"new.c": true, "new/": true, ".gitignore": true, "vendor/": true, "vendor/kept.o": true, "library/new.o": true,
		"new.o": false, "build/": false, "vendor/new.c": false, "doc/": false, "doc/guide": false,
		".git/": false, "library/.git/": false, ".new.c.swp": false, "4913": false, ".#new.c": false,
	} {
		if got := scope.Counts(filepath.Clean(path), path[len(path)-1] == '/'); got != want {
			t.Errorf("%s counts: %t, want %t", path, got, want)
		}
	}
}

func TestEditsSince(t *testing.T) {
	dir, cache := t.TempDir(), t.TempDir()
	after := func(script string) *Checkout {
		shell(t, dir, script)
		checkout, err := Take(t.Context(), dir, cache, tree.DefaultLimit)
		if err != nil {
			t.Fatal(err)
		}
		return checkout
	}
	first := after("mkdir src; echo 1 | tee src/same.c src/edited.c src/gone.c src/.same.c.swp")
	edits, err := after("echo 1 >src/same.c; echo 2 | tee src/edited.c src/.same.c.swp src/same.c~; rm src/gone.c").EditsSince(first)
	if want := []string{"src/gone.c", "src/edited.c"}; err != nil || !slices.Equal(edits, want) {
		t.Errorf("got %q, %v; want %q", edits, err, want)
	}
}
