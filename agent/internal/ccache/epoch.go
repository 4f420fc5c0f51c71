package ccache

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/disk"
)

// epochsKept lets a user go back and forth between a few toolchains or ignore lists.
const epochsKept = 4

// Epoch is a part of a cache whose objects were all made with the same hidden inputs: the compiler's parts, the
// assembler, the system's headers, a sanitizer's ignore list. ccache hashes those in part or not at all, so kiln has
// it hash the epoch's name.
//
// An epoch is on disk only while no step uses it. If a step dies, its epoch is lost, and so are the objects with unknown inputs.
type Epoch struct {
	Name string
	// Inputs has the hidden inputs, as the traces of all cache misses have shown them.
	Inputs map[string]reuse.State
	// Unfit is true once the build has made one of those inputs itself. That could change while the step runs, so nothing is cached.
	Unfit bool

	path string
}

// Begin returns an epoch whose inputs are all as they were, or a new one. It returns nil if the step must do without ccache.
func (u *JobCache) Begin(world reuse.World) *Epoch {
	if u == nil {
		return nil
	}
	paths, _ := filepath.Glob(u.epochs + ".*")
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(modifiedAt(b), modifiedAt(a)) })
	for i, path := range paths {
		e := &Epoch{path: path}
		data, _ := os.ReadFile(path) // Another step may have taken it.
		switch err := gob.NewDecoder(bytes.NewReader(data)).Decode(e); {
		case err != nil, i >= epochsKept, u.clean:
			_ = os.Remove(path)
		case e.Unfit:
			return nil
		case e.fits(world) && os.Remove(path) == nil:
			return e
		}
	}
	u.clean = false // The job's later steps go on with this one.
	name := rand.Text()
	return &Epoch{Name: name, path: u.epochs + "." + name}
}

func modifiedAt(path string) int64 {
	stat, _ := disk.Lstat(path)
	return stat.Mtime
}

func (e *Epoch) fits(world reuse.World) bool {
	for path, was := range e.Inputs {
		if was.Differences(world.State(path, trace.Read)) != 0 {
			return false
		}
	}
	return true
}

// End records the inputs of a step's cache misses, and adds the epoch's inputs to the trace of each hit. A nil Epoch does nothing.
func (e *Epoch) End(t *trace.Trace, seen func(trace.File, trace.How) reuse.State, outputs reuse.Outputs) {
	if e == nil || t.Incomplete != "" {
		return
	}
	if e.Inputs == nil {
		e.Inputs = map[string]reuse.State{}
	}
	indexes := map[string]int{}
	for i, file := range t.Files {
		indexes[file.Path] = i
		if !file.Uncached {
			continue
		}
		state := seen(file, trace.Read)
		if was, known := e.Inputs[file.Path]; known && was != state {
			state.Kind = reuse.Unknown
		}
		_, isMade := outputs[file.Path]
		e.Inputs[file.Path], e.Unfit = state, e.Unfit || isMade || trace.InWorkspace(file.Path) && state.Kind == 0
	}
	e.addToHits(t, indexes)
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(e) == nil && os.MkdirAll(filepath.Dir(e.path), 0o700) == nil {
		_ = os.WriteFile(e.path, data.Bytes(), 0o600) // Without it, the next build only misses.
	}
}

func (e *Epoch) addToHits(t *trace.Trace, indexes map[string]int) {
	if !slices.ContainsFunc(t.Commands, func(c trace.Command) bool { return c.CacheHit }) {
		return
	}
	var files []int32
	for path := range e.Inputs {
		if disk.Within(path, "/usr") && trace.IsHeader(path) { // A hit that needs it has read it.
			continue
		}
		index, touched := indexes[path]
		if !touched {
			index, t.Files = len(t.Files), append(t.Files, trace.File{Path: path, Program: "the compiler", Assumed: true})
		}
		files = append(files, int32(index))
	}
	for i := range t.Commands {
		for c, j := &t.Commands[i], 0; c.CacheHit && j < len(files); j++ {
			c.Accesses = append(c.Accesses, trace.Access{File: files[j], How: trace.Look | trace.Read, First: c.Start})
		}
	}
}
