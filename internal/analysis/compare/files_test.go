package compare

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sharedLibrary(t *testing.T, soname, code string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "library")
	cc := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-Wl,-soname,"+soname, "-o", file, "-xc", "-")
	cc.Stdin = strings.NewReader(code)
	must(t, cc.Run())
	data, err := os.ReadFile(file)
	must(t, err)
	return string(data)
}

// compareTrees compares two jobs that installed these files, and returns the paths that it fetched.
func compareTrees(t *testing.T, a, b map[string]string) (_ *Pair, fetched []string) {
	t.Helper()
	blobs, err := blob.OpenStore(t.TempDir(), blob.Cache)
	must(t, err)
	side := func(installed map[string]string) Side {
		var dir tree.Dir
		for name, content := range installed {
			dir = append(dir, tree.Entry{Name: name, Kind: tree.File, Digest: blob.Sum([]byte(content)), Size: int64(len(content))})
		}
		slices.SortFunc(dir, func(x, y tree.Entry) int { return strings.Compare(x.Name, y.Name) })
		root := blob.Sum(dir.Encode())
		put := func(data []byte) {
			path := blobs.Path(blob.Sum(data))
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, data, 0o600))
		}
		return Side{Kept: &kilnv1.GetJobRecordResponse{}, Job: &kilnv1.Job{Attempts: []*kilnv1.Attempt{{Result: &kilnv1.Result{InstalledTree: root[:]}}}},
			Fetch: func(paths []string) error {
				put(dir.Encode())
				for _, path := range paths {
					put([]byte(installed[path]))
				}
				fetched = append(fetched, paths...)
				return nil
			}}
	}
	pair, err := Jobs(side(a), side(b), blobs)
	must(t, err)
	return pair, fetched
}

func TestInstalledLibraries(t *testing.T) {
	type installed = map[string]string
	one, two := sharedLibrary(t, "libx.so.1", "int f, g;"), sharedLibrary(t, "libx.so.2", "int f;")
	lesserOne := sharedLibrary(t, "libx.so.1", "int f;")
	for name, c := range map[string]struct {
		a, b    installed
		abi     ABI
		fetched []string
	}{
		"only other files differ": {installed{"libx.so.1": one, "libx.a": "1"}, installed{"libx.so.1": one, "libx.a": "2"}, Kept, nil},
		"gone":                    {installed{"libx.so.1": one}, installed{"README": ""}, Broken, []string{"libx.so.1"}},
		"cut short":               {installed{"libx.so.1": one}, installed{"libx.so.1": one[:200]}, Unknown, []string{"libx.so.1", "libx.so.1"}},
		"a linker script":         {installed{"libx.so": "INPUT(a)"}, installed{"libx.so": "INPUT(b)"}, Kept, []string{"libx.so", "libx.so"}},
		"only renamed":            {installed{"libx.so.1.0": one}, installed{"libx.so.1.1": one}, Kept, []string{"libx.so.1.0"}},
		"broken beside its successor": {
			installed{"libx.so.1.9": one}, installed{"libx.so.1.10": lesserOne, "libx.so.0.2": two}, Broken, []string{"libx.so.1.9", "libx.so.0.2", "libx.so.1.10"},
		},
	} {
		if pair, fetched := compareTrees(t, c.a, c.b); pair.ABI != c.abi || !slices.Equal(fetched, c.fetched) {
			t.Errorf("%s: the ABI is %s after fetching %q, want %s after %q", name, pair.ABI, fetched, c.abi, c.fetched)
		}
	}
}
