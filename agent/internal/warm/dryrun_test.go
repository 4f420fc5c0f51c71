package warm

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/agent/internal/trace"
)

func printedBy(t *testing.T, file, text string, argv ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"LC_ALL=C"}
	if err := os.WriteFile(cmd.Dir+"/"+file, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(argv, err)
	}
	return out
}

func TestMakesRulesAreReadFromItsDataBase(t *testing.T) {
	const makefile = "app: a.o | dir\napp: LIBS += gen.h\nall:: app\n%.o: %.c ; echo other.o: gen.h\n%.c %.h: %.y ; true\ndir a.y: ; true\n"
	got := prerequisitesOfMake(printedBy(t, "Makefile", makefile, "make", "-npr", "all"))
	for target, want := range map[string][]string{"all": {"app"}, "app": {"a.o", "dir"}, "a.o": {"a.c"}, "a.c": {"a.y"}, "a.h": {"a.c"}, "other.o": nil} {
		if !slices.Equal(got[target], want) {
			t.Errorf("%s needs %q, want %q", target, got[target], want)
		}
	}
}

func TestADependencyListGivesNoOrder(t *testing.T) {
	const list = "# A comment: ordered.h\n./a.o: a.c ./unordered.h \\\n ordered.h\nunordered.h:\n"
	got := prerequisitesOfMake(printedBy(t, "Makefile", "a.o: ordered.h ; true\na.c ordered.h: ; true\n"+list, "make", "-npr"))
	if subtractList(got, list); !slices.Equal(got["a.o"], []string{"ordered.h"}) {
		t.Errorf("a.o needs %q, want only ordered.h", got["a.o"])
	}
}

func TestNinjasRulesAreReadFromItsGraph(t *testing.T) {
	const rules = "rule r\n  command = true\nbuild gen.h: r gen.in\nbuild a.o: r a.c || gen.h\nbuild app: r a.o\n"
	got := prerequisitesOfNinja(printedBy(t, "build.ninja", rules, "ninja", "-t", "graph"), func(file string) string { return "build/" + file })
	command := got["build/a.o"]
	if !slices.Equal(got["build/app"], []string{"build/a.o"}) || len(command) != 1 || !slices.Equal(got[command[0]], []string{"build/a.c", "build/gen.h"}) {
		t.Errorf("got %q", got)
	}
}

func TestNinjasTargetsAreToldFromItsOptions(t *testing.T) {
	options, targets, dir := splitNinjaArgs(trace.Invocation{Dir: "/kiln/src", Argv: []string{"ninja", "app", "-j", "4", "-C", "../build", "-v", "tests"}})
	if diff := cmp.Diff([][]string{{"ninja", "-j4", "-C../build", "-v"}, {"app", "tests"}, {"/kiln/build"}}, [][]string{options, targets, {dir}}); diff != "" {
		t.Error(diff)
	}
}
