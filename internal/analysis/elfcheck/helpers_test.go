//go:build linux

package elfcheck

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	callsHelper   = "int helper(void); int start(void) { return helper(); }"
	definesHelper = "int helper(void) { return 1; }"
	mainCalls     = "int helper(void); int main(void) { return helper(); }"
	definesOther  = "int other(void) { return 2; }"
)

// site is a directory to build ELF files in.
type site struct {
	testing.TB
	dir string
	// compiler is the command line that each file starts from.
	compiler []string
}

func newSite(tb testing.TB) site {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	return site{tb, dir, []string{"gcc"}}
}

// cross builds for an architecture, without its C library.
func (s site) cross(arch string) site {
	s.compiler = []string{"clang", "--target=" + recipe.Triplet(arch), "-nostdlib", "-fuse-ld=lld"}
	return s
}

func foreignArch() string {
	if hostArch == "aarch64" {
		return "ppc64le"
	}
	return "aarch64"
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// path makes the directory that the name lies in.
func (s site) path(name string) string {
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o777))
	return path
}

func (s site) write(name, text string) string {
	s.must(os.WriteFile(s.path(name), []byte(text), 0o666))
	return s.path(name)
}

func (s site) read(name string) []byte {
	data, err := os.ReadFile(s.path(name))
	s.must(err)
	return data
}

func (s site) link(name, target string) { s.must(os.Symlink(target, s.path(name))) }

func (s site) run(input string, argv ...string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = s.dir, strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%q: %v\n%s", argv, err, out)
	}
}

// compile takes a name with "++" in it for C++.
func (s site) compile(name, source string, flags ...string) string {
	s.Helper()
	language := "c"
	if strings.Contains(name, "++") {
		language = "c++"
	}
	s.run(source, slices.Concat(s.compiler, []string{"-o", s.path(name), "-x", language, "-", "-x", "none", "-Wl,--no-as-needed"}, flags)...)
	return s.path(name)
}

func (s site) library(name, source string, flags ...string) string {
	s.Helper()
	return s.compile(name, source, append([]string{"-shared", "-fPIC", "-Wl,-soname," + filepath.Base(name)}, flags...)...)
}

// versions returns the flag that gives a library a version script.
func (s site) versions(script string) string {
	return "-Wl,--version-script=" + s.write("versions.map", script)
}

// audit audits the directory "tree", and wants exactly the findings "SEVERITY KIND SUBJECT".
func (s site) audit(opts Options, want ...string) Report {
	s.Helper()
	report, err := Tree(s.Context(), s.path("tree"), opts)
	s.must(err)
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.GetSeverity().Word(), " ", f.GetKind(), " ", f.GetSubject()))
	}
	if !slices.Equal(got, want) {
		s.Fatalf("findings are %q, want %q\n%v", got, want, report.Findings)
	}
	return report
}

func (s site) mentions(f *kilnv1.Finding, words ...string) {
	s.Helper()
	for _, word := range words {
		if text := f.GetSummary() + " " + f.GetRemedy(); !strings.Contains(text, word) {
			s.Errorf("%q does not mention %q", text, word)
		}
	}
}

func (s site) resolves(report Report, file, library, want string) {
	s.Helper()
	if !slices.Contains(report.Needs, Need{file, library, want}) {
		s.Errorf("want %s of %s in %q; needs are %v", library, file, want, report.Needs)
	}
}
