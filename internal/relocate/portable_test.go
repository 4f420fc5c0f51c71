package relocate

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func unpackPortable(t *testing.T, installed, prefix string) (dir string, changes []string) {
	t.Helper()
	members, err := tree.List(installed)
	snapshot, scanErr := tree.Scan(t.Context(), members, tree.DefaultLimit, nil)
	if err = errors.Join(err, scanErr); err != nil {
		t.Fatal(err)
	}
	job := &kilnv1.Job{Attempts: []*kilnv1.Attempt{{Result: &kilnv1.Result{InstalledTree: snapshot.Root[:], Prefix: prefix}}}}
	dir = filepath.Join(t.TempDir(), "a $tree")
	if changes, err = UnpackPortable(tree.NewReader(snapshot), job, dir); err != nil {
		t.Fatal(err)
	}
	return dir, changes
}

func TestAPortableTreeNamesNoDirectoryOfItsOwn(t *testing.T) {
	installed := install(t, map[string]string{
		"lib/liba.la":        "shouldnotlink=no\nlibdir='/usr/lib'\n",
		"lib/a/plugin.la":    "dlname='plugin.so'\ndependency_libs=' /usr/lib/liba.la'\nshouldnotlink=yes\nlibdir='/usr/lib/a'\n",
		"lib/pkgconfig/a.pc": "prefix=/usr\nLibs: -L/usr/lib -L/usr/lib/of-another\n",
		"share/messages.la":  "Salve\n",
	})
	if err := os.Symlink("/usr/lib/liba.la", installed+"/lib/libalias.la"); err != nil {
		t.Fatal(err)
	}
	dir, changes := unpackPortable(t, installed, "/usr")
	for path, want := range map[string]string{
		"lib/a/plugin.la":    "dlname='plugin.so'\ndependency_libs=''\nshouldnotlink=yes\nlibdir=''\n",
		"lib/pkgconfig/a.pc": "prefix=${pcfiledir}/../..\nLibs: -L${pcfiledir}/../../lib -L/usr/lib/of-another\n",
		"share/messages.la":  "Salve\n",
	} {
		if got, err := os.ReadFile(dir + "/" + path); string(got) != want {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
	if left, _ := os.ReadDir(dir + "/lib"); len(left) != 2 {
		t.Errorf("lib has %v", left)
	}
	want := []string{"lib/a/plugin.la: its directories were taken out", "lib/liba.la: left out", "lib/pkgconfig/a.pc: made relative to itself"}
	if diff := cmp.Diff(want, changes); diff != "" {
		t.Error(diff)
	}
}

func TestAPortableEnvScriptFindsItselfOrSaysThatItCannot(t *testing.T) {
	dir, _ := unpackPortable(t, install(t, map[string]string{"lib/liba.so": ""}), "/opt/a")
	for _, c := range []struct{ shell, from, want string }{
		{"bash", "/", dir + "/lib\n"}, {"dash", dir, dir + "/lib\n"}, {"dash", "/", "env.sh: go to its directory first, or use bash\n"},
	} {
		shell := exec.CommandContext(t.Context(), c.shell, "-uc", `. "$0/env.sh" && echo "$LD_LIBRARY_PATH"`, dir)
		shell.Dir, shell.Env = c.from, []string{"PATH=/usr/bin:/bin"}
		if got, err := shell.CombinedOutput(); string(got) != c.want {
			t.Errorf("%s in %s: got %q, %v", c.shell, c.from, got, err)
		}
	}
}
