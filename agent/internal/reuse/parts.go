package reuse

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// An edit to a Makefile.am concerns only automake in autogen, and only config.status in configure.
// A commit concerns only the script's calls of git, and most of those then answer as before.
// This file lets such a part run again by itself, where its script would not notice the difference.

// isScratch is true for the autotools' log and cache, which they all write and no build depends on.
func isScratch(name string) bool {
	return path.Base(name) == "config.log" || strings.Contains(name+"/", "/autom4te.cache/")
}

// findSeparable marks the parts that can run by themselves: they share no output with the rest of the step, which has
// not changed their inputs.
func (r *Record) findSeparable(t *trace.Trace, commands []*Command) {
	if !slices.ContainsFunc(commands, func(c *Command) bool { return c.Role.IsPart() }) {
		return
	}
	type write struct {
		command int
		at      trace.Time
	}
	writes := map[int32][]write{}
	for i, c := range t.Commands {
		for _, a := range c.Accesses {
			if a.How&trace.Write != 0 && !isScratch(t.Files[a.File].Path) {
				writes[a.File] = append(writes[a.File], write{i, a.Last})
			}
		}
	}
	for i, c := range t.Commands {
		isShared := func(a trace.Access) bool {
			isTempDir := a.How == trace.Look && tree.Parent(t.Files[a.File].Path) == trace.Temp // autoreconf gives each part one.
			return !isTempDir && slices.ContainsFunc(writes[a.File], func(w write) bool {
				return w.command != i && (w.at > c.Start || a.How&trace.Write != 0 && !a.Temporary)
			})
		}
		hasOutputs := r.hasOutputs(commands[i])
		commands[i].Separable = (c.Role == trace.Generator && hasOutputs && !c.Failed || c.Role == trace.GitCall && !hasOutputs) &&
			c.Untracked == "" && !slices.ContainsFunc(c.Accesses, isShared)
	}
}

// StaleParts returns the parts that can run instead of the whole step, or none.
func StaleParts(r *Record, changes Changes) (stale []*Command) {
	if !r.Passed || len(changes.Lost) > 0 || len(changes.Retimed) > 0 {
		return nil
	}
	for c := range r.Root.all() {
		isStale := c.Untracked != "" || slices.ContainsFunc(c.Uses, func(u Use) bool { return u.has(changes.Paths[u.path()].Ways) })
		if isStale && !c.Separable {
			return nil
		} else if isStale {
			stale = append(stale, c)
		}
	}
	return stale
}

// UndoPart takes a part's outputs out of the record, and returns them.
func (r *Record) UndoPart(part *Command, changes Changes) Outputs {
	for i, change := range changes.Paths {
		r.Paths[i].Was = change.Now
	}
	r.Owed, r.Passed = Outputs{}, false
	for name := range r.written(part) {
		if output, stands := r.Outputs[name]; stands && !isScratch(name) {
			r.Owed[name] = output
			delete(r.Outputs, name)
		}
	}
	former := maps.Clone(r.Owed)
	r.keepParents()
	return former
}

// MergePart adds a part's run. It returns false if the rest of the step would have noticed a difference, and so must run too.
func (r *Record) MergePart(part *Command, former Outputs, run Run) bool {
	commands, _ := r.importRun(run)
	part.Uses = nil
	for _, c := range commands {
		part.Uses = union(part.Uses, c.Uses)
	}
	changed := map[string]trace.How{}
	for _, name := range slices.Concat(slices.Collect(r.written(part)), slices.Collect(maps.Keys(former))) {
		output, stands := run.Outputs[name]
		old, stood := former[name]
		if !stood {
			old, stood = r.Outputs[name]
		}
		switch {
		case isScratch(name):
			continue
		case stands:
			r.Outputs[name] = output
		default:
			delete(r.Outputs, name)
		}
		changed[name] |= old.Differences(output.State)
		if stood != stands {
			changed[name], changed[tree.Parent(name)] = everyWay, changed[tree.Parent(name)]|trace.List
		}
	}
	r.Owed, r.Passed = nil, run.Passed && run.Trace.Incomplete == ""
	for c := range r.Root.all() {
		if c != part && slices.ContainsFunc(c.Uses, func(u Use) bool { return u.has(changed[r.Paths[u.path()].Name]) }) {
			r.Passed = false
		}
	}
	return r.Passed
}
