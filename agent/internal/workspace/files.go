package workspace

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

// parkedDir holds the outputs that are kept but currently hidden from the steps. savedDir holds a copy of each text
// or small output, named by its digest, since a later step may overwrite it.
// For example, make overwrites the dependency lists that configure leaves.
const parkedDir, savedDir = "parked", "saved"

var errMisplaced = errors.New("a step has replaced a directory")

// Files is a workspace's tree with the steps' outputs over it. It is valid until the workspace's next Update.
type Files struct {
	Dirs
	pool    *Pool
	state   *state
	records map[string]*reuse.Record
}

// entry returns what the tree has at a path of the workspace.
func (f Files) entry(path string) tree.Entry {
	top, below, _ := strings.Cut(path, "/")
	if top != trace.Source && below != "" {
		return tree.Entry{}
	} else if top != trace.Source {
		return tree.Entry{Kind: tree.Directory}
	}
	entry, _ := f.pool.trees.Lookup(f.state.Tree, below) // Update has read this tree.
	return entry
}

func stateOf(entry tree.Entry) reuse.State {
	switch entry.Kind {
	case tree.Directory:
		return reuse.State{Kind: entry.Kind}
	case tree.Symlink:
		return reuse.State{Kind: entry.Kind, Digest: blob.Sum([]byte(entry.Target))}
	default:
		return reuse.State{Kind: entry.Kind, Size: entry.Size, Digest: entry.Digest}
	}
}

// at returns what is at a path when outputs lie over the tree.
func (f Files) at(outputs reuse.Outputs, path string) reuse.Output {
	if output, differs := outputs[path]; differs {
		return output
	}
	entry := f.entry(path)
	delivered := reuse.Output{State: stateOf(entry), Link: entry.Target}
	switch entry.Kind {
	case tree.File:
		delivered.Mode, delivered.Mtime = f.state.Permissions&0o666, f.deliveryTime(strings.TrimPrefix(path, trace.Source+"/"), entry)
	case tree.Executable:
		delivered.Mode, delivered.Mtime = f.state.Permissions, f.deliveryTime(strings.TrimPrefix(path, trace.Source+"/"), entry)
	case tree.Directory:
		delivered.Mode = f.state.Permissions
	case tree.Symlink:
	}
	return delivered
}

// differing returns the sorted paths at which two sets of outputs give the workspace different files.
func (f Files) differing(a, b reuse.Outputs) (paths []string) {
	differ := func(x, y reuse.Output) bool { return !x.SameAs(y) || x.Mtime != y.Mtime }
	for path, output := range a {
		if differ(output, f.at(b, path)) {
			paths = append(paths, path)
		}
	}
	for path, output := range b {
		if _, compared := a[path]; !compared && differ(output, f.at(a, path)) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Over returns the outputs on disk that differ from lower.
func (f Files) Over(lower reuse.Outputs) reuse.Outputs {
	outputs := reuse.Outputs{}
	for _, path := range f.differing(f.state.Shown, lower) {
		outputs[path] = f.at(f.state.Shown, path)
	}
	return outputs
}

func parkedName(path string, output reuse.Output) blob.Digest {
	return blob.Sum(append(output.Digest[:], path...))
}

// Has reports whether Show can put an output at its path.
func (f Files) Has(path string, output reuse.Output) bool {
	if output.Kind == reuse.Special {
		return f.state.Shown[path].Kind == reuse.Special
	}
	return !output.Kind.IsFile() || f.state.Shown[path].Digest == output.Digest || f.state.Saved[output.Digest] ||
		f.state.Parked[parkedName(path, output)] || f.entry(path).Digest == output.Digest
}

// Show makes the disk hold the source tree with the wanted outputs over it. After an error, the workspace must be discarded.
func (f Files) Show(wanted reuse.Outputs) error {
	paths, dirs := f.differing(f.state.Shown, wanted), f.realDirs()
	var removed []string
	for _, path := range paths {
		shown, next := f.at(f.state.Shown, path), f.at(wanted, path)
		switch {
		case shown.Kind == 0, shown.State == next.State:
		case !dirs.hold(path):
			return fmt.Errorf("%w above %q", errMisplaced, path)
		case shown.Kind.IsFile() && f.isKept(path, shown):
			name := parkedName(path, shown)
			if err := os.Rename(f.Private(path), f.Private(parkedDir+"/"+name.String())); err != nil {
				return err
			}
			f.state.Parked[name] = true
		default:
			removed = append(removed, path)
		}
	}
	for _, path := range removed { // A directory comes before its content, and takes that along.
		if err := disk.RemoveAll(f.Private(path)); err != nil {
			return err
		}
	}
	dirs = f.realDirs()
	for _, path := range paths {
		if next := f.at(wanted, path); next.Kind != 0 && !dirs.hold(path) {
			return fmt.Errorf("%w above %q", errMisplaced, path)
		} else if err := f.put(path, f.at(f.state.Shown, path), next); err != nil {
			return err
		}
	}
	f.state.Shown = maps.Clone(wanted)
	if wanted == nil {
		f.state.Shown = reuse.Outputs{}
	}
	return nil
}

func (f Files) isKept(path string, output reuse.Output) bool {
	for _, record := range f.records {
		if record.Outputs[path].State == output.State {
			return true
		}
	}
	return false
}

// put places next at a path. Show has already removed the old file, unless that differs from next only in mode or time.
func (f Files) put(path string, shown, next reuse.Output) (err error) {
	onDisk := f.Private(path)
	switch {
	case next.Kind == 0:
		return nil
	case next.Kind == tree.Symlink:
		return os.Symlink(next.Link, onDisk)
	case shown.State == next.State:
	case next.Kind == tree.Directory:
		if !IsRealDir(f.Dir(), path) { // The sandbox leaves its mount points behind.
			err = os.Mkdir(onDisk, 0o700)
		}
	default:
		err = f.restore(path, next)
	}
	if err == nil {
		err = os.Chmod(onDisk, os.FileMode(next.Mode))
	}
	if err != nil || !next.Kind.IsFile() {
		return err
	}
	return setTime(onDisk, next.Mtime)
}

func (f Files) restore(path string, output reuse.Output) error {
	if name := parkedName(path, output); f.state.Parked[name] {
		delete(f.state.Parked, name)
		return os.Rename(f.Private(parkedDir+"/"+name.String()), f.Private(path))
	}
	if entry := f.entry(path); entry.Kind.IsFile() && entry.Digest == output.Digest {
		return f.pool.trees.Write(f.Private(path), entry)
	}
	saved, err := os.Open(f.savedPath(output.Digest))
	if err != nil {
		return err
	}
	defer saved.Close()
	return createFrom(f.Private(path), saved)
}

// WriteOwn writes one of kiln's own files. It does not follow a symlink that a step has left at the path.
func (f Files) WriteOwn(path, text string) error {
	_ = os.RemoveAll(f.Private(path)) // If it stays, the next call fails.
	return createFrom(f.Private(path), strings.NewReader(text))
}

func createFrom(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (f Files) savedPath(d blob.Digest) string { return f.Private(savedDir + "/" + d.String()) }

// Text returns the content of an output that is not machine code, even if it is hidden. It returns nil if there is no saved copy.
func (f Files) Text(output reuse.Output) []byte {
	if !output.Kind.IsFile() {
		return nil
	}
	text, _ := os.ReadFile(f.savedPath(output.Digest))
	return text
}

// Adopt copies the content of another workspace's outputs from the node's blobs, so that Show can put them here.
func (f Files) Adopt(outputs reuse.Outputs) error {
	for _, output := range outputs {
		if !output.Kind.IsFile() || f.state.Saved[output.Digest] {
			continue
		}
		file, err := os.Create(f.savedPath(output.Digest))
		if err != nil {
			return err
		} else if err := errors.Join(blob.Copy(file, f.pool.blobs, output.Digest), file.Close()); err != nil {
			return err
		}
		f.state.Saved[output.Digest] = true
	}
	return nil
}

// prune removes the parked and saved files that no record has.
func (f Files) prune() (err error) {
	needed := map[blob.Digest]bool{}
	for _, record := range f.records {
		for path, output := range record.Outputs {
			needed[output.Digest] = true
			if len(f.state.Parked) > 0 && f.state.Shown[path].State != output.State {
				needed[parkedName(path, output)] = true
			}
		}
	}
	for dir, names := range map[string]map[blob.Digest]bool{parkedDir: f.state.Parked, savedDir: f.state.Saved} {
		for name := range names {
			if !needed[name] {
				delete(names, name)
				err = errors.Join(err, os.RemoveAll(f.Private(dir+"/"+name.String())))
			}
		}
	}
	return err
}

// Differ reports whether two sets of outputs give the workspace different files.
func (f Files) Differ(a, b reuse.Outputs) bool { return len(f.differing(a, b)) > 0 }

// NewDir returns the output that mkdir would create.
func (f Files) NewDir() reuse.Output {
	return reuse.Output{State: reuse.State{Kind: tree.Directory}, Mode: f.state.Permissions}
}
