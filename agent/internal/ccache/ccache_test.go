package ccache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newCaches returns the caches of a node without a sandbox, and a PATH that has ccache and some compilers.
func newCaches(t *testing.T) (*Caches, string) {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"ccache", "gcc", "gcc-13", "nvcc"} {
		must(0, os.WriteFile(filepath.Join(bin, name), nil, 0o700))
	}
	return must(Open(t.TempDir(), false, "cpu", 1<<20)), bin
}

func TestOnlyInstalledHostCompilersGetAWrapper(t *testing.T) {
	caches, bin := newCaches(t)
	var names []string
	for _, entry := range must(os.ReadDir(must(caches.For(Job{Program: bin + "/ccache", Path: bin, Tools: []*kilnv1.Tool{{Name: "gcc-13"}, {Name: "nvcc"}}}, "/kiln")).Compilers)) {
		names = append(names, entry.Name())
	}
	if want := []string{"gcc", "gcc-13"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestEachUserHasACacheThatIsEvictedOnlyWhenIdle(t *testing.T) {
	caches, bin := newCaches(t)
	busy := must(caches.For(Job{Owner: "ann", Program: bin + "/ccache", Path: bin}, "/kiln"))
	must(caches.For(Job{Owner: "ann", Program: bin + "/ccache", Path: bin}, "/kiln")).Release()
	must(caches.For(Job{Owner: "bob", Program: bin + "/ccache", Path: bin}, "/kiln")).Release()
	all := caches.List()
	if len(all) != 2 {
		t.Fatalf("two users have the caches %v", all)
	}
	for _, kept := range all {
		must(caches.Evict(kept))
	}
	if left := caches.List(); len(left) != 1 || left[0].Dir != busy.Dirs[0] {
		t.Errorf("got %v, want only %s", left, busy.Dirs[0])
	}
}

// sameFile is a world in which every path has the same state.
type sameFile reuse.State

func (s sameFile) State(string, trace.How) reuse.State { return reuse.State(s) }

func TestAnEpochIsReusedOnlyWithTheSameInputs(t *testing.T) {
	const assembler = "/usr/bin/as"
	first, upgraded := sameFile{Kind: tree.File, Size: 1}, sameFile{Kind: tree.File, Size: 2}
	for name, c := range map[string]struct {
		incomplete string
		outputs    reuse.Outputs
		clean      bool
		next       sameFile
		want       string
	}{
		"nothing changed":           {next: first, want: "same"},
		"an input changed":          {next: upgraded, want: "new"},
		"a clean build":             {next: first, clean: true, want: "new"},
		"an incomplete trace":       {next: first, incomplete: "killed", want: "new"},
		"the build makes the input": {next: first, outputs: reuse.Outputs{assembler: {}}, want: "none"},
	} {
		caches, bin := newCaches(t)
		epoch := must(caches.For(Job{Program: bin + "/ccache", Path: bin}, "/kiln")).Begin(first)
		epoch.End(&trace.Trace{Files: []trace.File{{Path: assembler, Uncached: true}}, Incomplete: c.incomplete},
			func(trace.File, trace.How) reuse.State { return reuse.State(first) }, c.outputs)
		got := "new"
		if next := must(caches.For(Job{Program: bin + "/ccache", Path: bin, Clean: c.clean}, "/kiln")).Begin(c.next); next == nil {
			got = "none"
		} else if next.Name == epoch.Name {
			got = "same"
		}
		if got != c.want {
			t.Errorf("%s: the next epoch is %s, want %s", name, got, c.want)
		}
	}
}

func TestAHitDependsOnTheInputsOfEarlierMisses(t *testing.T) {
	epoch := &Epoch{path: filepath.Join(t.TempDir(), "epoch"), Inputs: map[string]reuse.State{"/usr/bin/as": {Kind: tree.File}}}
	traced := &trace.Trace{Commands: []trace.Command{{}, {CacheHit: true}}}
	epoch.End(traced, nil, nil)
	if len(traced.Files) != 1 || traced.Files[0].Path != "/usr/bin/as" || !traced.Files[0].Assumed {
		t.Errorf("the trace has the files %v", traced.Files)
	}
	if other, hit := traced.Commands[0].Accesses, traced.Commands[1].Accesses; len(other) != 0 || len(hit) != 1 {
		t.Errorf("the hit has the accesses %v, and the other command %v", hit, other)
	}
}

func TestCount(t *testing.T) {
	for log, want := range map[string]*kilnv1.CompilerCache{
		"":                       nil,
		"# a\ncalled_for_link\n": nil,
		"# a.c\npreprocessed_cache_hit\n# b.c\ncache_miss\n# c.c\nrecache\n# d.c\nmultiple_source_files\n": {Hits: 1, Misses: 2, Uncacheable: 1},
	} {
		if got := Count(log); !proto.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", log, got, want)
		}
	}
}
