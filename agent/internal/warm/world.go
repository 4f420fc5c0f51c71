package warm

import (
	"slices"

	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// world is what one step finds before it starts.
type world struct {
	workspace *workspace.View
	node      *nodefiles.View
}

func (w world) State(path string, how trace.How) reuse.State {
	if trace.InWorkspace(path) {
		return w.workspace.State(path, how)
	}
	return w.node.State(path, how)
}

// seen is like State, for a file in a trace that has just ended.
func (w world) seen(file trace.File, how trace.How) reuse.State {
	if trace.InWorkspace(file.Path) {
		return w.workspace.State(file.Path, how)
	}
	return w.node.Seen(file, how)
}

// changes compares a record with the world.
func (r *run) changes(record *reuse.Record) reuse.Changes {
	changes := reuse.Changes{Paths: reuse.Compare(record, r.world), Lost: map[string]bool{}}
	// make depends on the files' times. So may a script that regenerates a delivered file, as autoreconf does.
	goesByTimes := r.Kind == Recipes && !r.hasMade || r.Kind == Script && record.ReplacesInput()
	if edited := r.world.workspace.Edited(record.Paths); goesByTimes && !slices.Equal(edited, record.Edited) {
		changes.Retimed = slices.Concat(edited, record.Edited)
	}
	entries := map[string]string{}
	for _, edit := range r.Edits {
		name := trace.Source + "/" + edit.Path
		if edit.Old.Kind == 0 {
			entries[tree.Parent(name)] = edit.Path + " is new"
		} else if edit.New.Kind == 0 {
			entries[tree.Parent(name)] = edit.Path + " is gone"
		}
	}
	for i, change := range changes.Paths {
		if change.Ways == trace.List {
			change.Entry = entries[record.Paths[i].Name]
			changes.Paths[i] = change
		}
	}
	dirs := map[string]bool{"": true}
	for path, output := range record.Outputs {
		dir := tree.Parent(path)
		if _, known := dirs[dir]; !known {
			dirs[dir] = record.Outputs[dir].Kind == tree.Directory || r.world.State(dir, trace.Look).Kind == tree.Directory
		}
		if output.Kind != 0 && (!dirs[dir] || !r.files.Has(path, output)) {
			changes.Lost[path] = true
		}
	}
	return changes
}
