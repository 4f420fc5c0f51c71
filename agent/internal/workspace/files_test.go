package workspace

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

type bench struct {
	*testing.T
	*Workspace
	home string
}

func newBench(t *testing.T, script string) bench {
	t.Helper()
	blobs := must(blob.OpenStore(t.TempDir(), blob.Cache))
	pool := must(OpenPool(t.TempDir(), blobs, tree.NewReader(blobs)))
	b := bench{t, must(pool.Acquire(t.Context(), Request{Key: "key"})), t.TempDir()}
	b.deliver(script)
	return b
}

// deliver runs a script in the user's tree, and sends that.
func (b bench) deliver(script string, edited ...[]byte) {
	shell(b.T, b.home, script)
	snapshot := must(tree.Scan(b.Context(), must(tree.List(b.home)), tree.DefaultLimit, nil))
	must(0, b.pool.blobs.Put(snapshot, snapshot.Blobs()))
	must(b.Update(&kilnv1.Source{Tree: snapshot.Root[:], Edited: edited}))
}

// step returns all outputs so far.
func (b bench) step(name, script string) reuse.Outputs {
	files := b.Files()
	must(0, files.Begin())
	shell(b.T, b.Source(), script)
	must(0, files.Scan(true))
	b.EditRecord(name).Outputs = files.Over(nil)
	return files.Over(nil)
}

func (b bench) listing() string {
	return shell(b.T, b.Dir(), `find src home -mindepth 1 -type f -printf '%p %m %T@ ' -exec cksum {} ';' -o -printf '%p %y %l\n' | sort`)
}

func TestTheDiskCanShowTheOutputsUpToAnyStep(t *testing.T) {
	b := newBench(t, "mkdir -p dir/deep kept; echo 1 >altered; echo 2 >dir/deep/file; echo 3 >touched; echo 4 >mode; ln -s altered link")
	listings, outputs := []string{b.listing()}, []reuse.Outputs{nil}
	for i, script := range []string{
		"echo x >altered; touch touched; chmod +x mode; rm -r dir link; echo file >dir; mkdir link; echo dummy >deps; echo >../home/cache",
		"echo real >deps; cp /bin/true program; rm dir altered; mkdir -p dir/other; ln -s nowhere dir/other/link; mv kept moved",
	} {
		outputs, listings = append(outputs, b.step(string(rune('a'+i)), script)), append(listings, b.listing())
	}
	for _, level := range []int{0, 2, 1, 0, 1, 2} {
		must(0, b.Files().Show(outputs[level]))
		if diff := cmp.Diff(listings[level], b.listing()); diff != "" {
			t.Fatalf("after step %d:\n%s", level, diff)
		}
	}
}

func TestMachineCodeThatIsWrittenOverIsLost(t *testing.T) {
	b := newBench(t, "echo >a.c")
	made := b.step("make", "cp /bin/true app; echo text >list")
	b.step("check", "cp /bin/false app; echo other >list")
	if files := b.Files(); files.Has("src/app", made["src/app"]) || !files.Has("src/list", made["src/list"]) {
		t.Error("Has is wrong")
	}
}

func TestAnEditGetsTheTimesOfACleanBuild(t *testing.T) {
	b := newBench(t, "echo 1 >a; echo 1 >b; echo 1 >c")
	b.step("make", "echo made >new; echo made >c")
	b.deliver("echo 2 >a; echo 2 >b; echo delivered >new", []byte("b"))
	must(0, b.Files().Show(nil))
	got := shell(t, b.Source(), "cat a c new; for f in a b new; do test $f -nt c && echo $f is newer; done; true")
	if want := "2\n1\ndelivered\nb is newer\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShowFollowsNoSymlinkThatItDoesNotKnow(t *testing.T) {
	b, outside := newBench(t, "mkdir dir; echo >dir/file"), t.TempDir()
	made := b.step("make", "echo >dir/output")
	must(0, b.Files().Show(nil))
	shell(t, b.Source(), "rm -r dir; ln -s "+outside+" dir")
	if err := b.Files().Show(made); err == nil || len(must(os.ReadDir(outside))) > 0 {
		t.Errorf("it wrote outside: %v", err)
	}
}

func TestWhatCountsAsADependencyList(t *testing.T) {
	for text, want := range map[string]bool{
		"# dummy\n": true, "a.o: a.c \\\n ../b.h\n\nb.h:\n": true, ".libs/a.o: a.c\n": true,
		"a.o: CFLAGS += -g\n": false, "a.o: a.c\n\tcc a.c\n": false, "include other.mk\n": false, ".PHONY: a\n": false, "a: *.c\n": false, "a: ; true\n": false,
	} {
		if isDependencyList([]byte(text)) != want {
			t.Errorf("%s: got %v", strings.TrimSpace(text), !want)
		}
	}
}
