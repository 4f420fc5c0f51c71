package workspace

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Update makes the workspace hold source, and returns how that differs from the last tree.
func (w *Workspace) Update(source *kilnv1.Source) ([]tree.Change, error) {
	root, err := blob.Parse(source.GetTree())
	if err != nil {
		return nil, err
	}
	edited := map[string]int{}
	for i, path := range source.GetEdited() {
		edited[string(path)] = i + 1
	}
	if !w.IsDiscarded() && w.state.Key != w.key && !hasNearlyAll(w.pool.trees, root, w.state.Tree) {
		w.Discard("the tree is too different from the guard's to start from its build")
	}
	var changes []tree.Change
	if !w.IsDiscarded() {
		if changes, err = w.pool.trees.Diff(w.state.Tree, root); err != nil {
			w.Discard("the tree of the last build is no longer known")
		} else if w.Files().edit(root, changes, edited) != nil {
			w.Discard("the kept workspace could not be updated")
		}
	}
	reason := w.state.Discarded
	w.state.Discarded = "the last update of this workspace failed"
	if reason != "" {
		if err := w.reset(root, edited, reason); err != nil {
			return nil, err
		}
	}
	if w.state.Git, err = gitdir.Write(w.Source(), source, w.pool.trees, w.state.Git); err != nil {
		return nil, err
	}
	w.state.Discarded, w.state.Key = "", w.key
	return changes, nil
}

func (w *Workspace) reset(root blob.Digest, edited map[string]int, reason string) error {
	fresh := newState(w.pool.boot)
	fresh.Discarded, fresh.Tree, fresh.Edited = w.state.Discarded, root, edited
	w.state, w.records, w.recordsChanged, w.whyNew = fresh, map[string]*reuse.Record{}, true, reason
	if err := w.emptyAll(); err != nil {
		return err
	}
	top, err := disk.Lstat(w.Source())
	if err != nil {
		return err
	}
	fresh.DeliveredAt, fresh.Permissions = top.Ctime-int64(deliveryAge), top.Mode&0o777
	if err := w.pool.trees.WriteAll(w.Source(), root); err != nil {
		return err
	}
	return w.Files().stamp("", tree.Entry{Kind: tree.Directory, Digest: root})
}

// stamp gives an entry of the tree, and all that is below it, its time.
func (f Files) stamp(path string, entry tree.Entry) error {
	if err := setTime(f.Source()+"/"+path, f.deliveryTime(path, entry)); err != nil || entry.Kind != tree.Directory {
		return err
	}
	return f.pool.trees.Walk(entry.Digest, func(below string, e tree.Entry) error {
		below = tree.Join(path, below)
		return setTime(f.Source()+"/"+below, f.deliveryTime(below, e))
	})
}

func (f Files) edit(root blob.Digest, changes []tree.Change, edited map[string]int) error {
	var retimed []string
	for _, path := range slices.Concat(slices.Collect(maps.Keys(edited)), slices.Collect(maps.Keys(f.state.Edited))) {
		if edited[path] != f.state.Edited[path] {
			retimed = append(retimed, path)
		}
	}
	if err := f.hideOutputsInTheWay(changes, retimed); err != nil {
		return err
	}
	f.state.Tree, f.state.Edited = root, edited
	for _, change := range changes {
		if err := f.apply(change); err != nil {
			return err
		}
	}
	for _, path := range retimed {
		if entry, _ := f.pool.trees.Lookup(root, path); entry.Kind.IsFile() { // One that is gone needs no time.
			if err := f.stamp(path, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// hideOutputsInTheWay hides the outputs at the paths where the tree is about to change.
func (f Files) hideOutputsInTheWay(changes []tree.Change, retimed []string) error {
	touched := map[string]bool{}
	for _, path := range retimed {
		touched[trace.Source+"/"+path] = true
	}
	for _, change := range changes {
		touched[trace.Source+"/"+change.Path] = true
	}
	for path := range touched {
		for dir := tree.Parent(path); dir != ""; dir = tree.Parent(dir) {
			if output, differs := f.state.Shown[dir]; differs && output.Kind != tree.Directory { // A step has removed or replaced it.
				return f.Show(nil)
			}
		}
	}
	if len(touched) == 0 {
		return nil
	}
	staying := maps.Clone(f.state.Shown)
	maps.DeleteFunc(staying, func(path string, _ reuse.Output) bool {
		for path != "" && !touched[path] {
			path = tree.Parent(path)
		}
		return path != ""
	})
	return f.Show(staying)
}

func (f Files) apply(change tree.Change) error {
	onDisk := f.Source() + "/" + change.Path
	if !IsRealDir(f.Source(), tree.Parent(change.Path)) {
		return errMisplaced
	} else if err := disk.RemoveAll(onDisk); err != nil || change.New.Kind == 0 {
		return err
	} else if err := f.pool.trees.Write(onDisk, change.New); err != nil {
		return err
	}
	return f.stamp(change.Path, change.New)
}
