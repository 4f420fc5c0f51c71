package nodefiles

import (
	"os"
	"testing"
	"time"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
)

func TestAFileCountsByItsContent(t *testing.T) {
	path, view := t.TempDir()+"/word.h", new(Digests).View(sandbox.Origins{})
	write := func(text string, year int) reuse.State {
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		if os.WriteFile(path, []byte(text), 0o666) != nil || os.Chtimes(path, at, at) != nil {
			t.Fatal("cannot write", path)
		}
		return view.State(path, trace.Read)
	}
	first := write("old", 2010)
	_, stamp := view.look(path, trace.Read)
	if seen := view.Seen(trace.File{Path: path, Stamp: *stamp}, trace.Read); seen != first {
		t.Errorf("a step has seen %v, not %v", seen, first)
	}
	if write("new", 2010) == first || write("old", 2020) != first {
		t.Error("it goes by the time")
	}
	if view.Seen(trace.File{Path: path, Stamp: *stamp}, trace.Read).Kind != reuse.Unknown {
		t.Error("a file that changed during a step is known")
	}
}

func TestALibraryDependsOnItsOwnEntryOfTheLoadersCache(t *testing.T) {
	view := new(Digests).View(sandbox.Origins{})
	entry := func(name string) reuse.State { return view.State(trace.LibraryPrefix+name, trace.Read) }
	if entry("libc.so.6") == entry("libm.so.6") || entry("libc.so.6") == entry("libnone.so") || entry("libnone.so") != entry("libneither.so") {
		t.Error("the entries are not told apart")
	}
}
