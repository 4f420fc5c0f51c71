package reuse

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Undo applies a decision: it moves the stale commands' outputs from Outputs to Owed. The record then fits the changed world.
func (r *Record) Undo(d Decision, changes Changes) {
	for i, change := range changes.Paths {
		r.Paths[i].Was = change.Now
	}
	for runner, rewritten := range d.Doubted {
		runner.Rules.doubt(rewritten)
		runner.Rules.Due = true
	}
	if r.Owed == nil {
		r.Owed = Outputs{}
	}
	owe := func(path string) {
		if output, stands := r.Outputs[path]; stands {
			r.Owed[path] = output
			delete(r.Outputs, path)
		}
	}
	for c := range d.Stale {
		for path := range r.written(c) {
			owe(path)
		}
		c.Undone, c.Stale = c.Rules == nil, ""
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(changes.Lost)), d.OwnFiles, r.Orphans) {
		owe(path)
	}
	r.Orphans = nil
	for c := range r.Root.all() {
		c.Children = slices.DeleteFunc(c.Children, func(child *Command) bool { return child.Dropped })
	}
	r.keepParents()
	r.Passed = false
}

func (rules *Rules) doubt(rewritten bool) {
	rules.Doubted, rules.Rewritten, rules.Answer = true, rules.Rewritten || rewritten, nil
}

// keepParents keeps an undone directory that still holds another command's outputs.
func (r *Record) keepParents() {
	for path, output := range r.Outputs {
		for dir := tree.Parent(path); output.Kind != 0 && r.Owed[dir].Kind == tree.Directory; dir = tree.Parent(dir) {
			r.Outputs[dir] = r.Owed[dir]
			delete(r.Owed, dir)
		}
	}
}

// IsEmpty reports whether no output of any recipe is left, so that the step may as well start from nothing.
func (r *Record) IsEmpty() bool {
	return !r.Root.includes(func(c *Command) bool { return c.builds() && r.hasOutputs(c) })
}

// Clear empties the record, except for what was learnt about the commands' behaviour. The step then starts from nothing.
func (r *Record) Clear() {
	for c := range r.Root.all() {
		*c = Command{Role: c.Role, Name: c.Name, Volatile: c.Volatile, Children: c.Children, Undone: true}
	}
	*r = Record{Conditions: r.Conditions, Root: r.Root}
}

// KeepOnlyPrograms makes every test run again. Only the commands that compile, and what they need, are kept between checks.
func (r *Record) KeepOnlyPrograms() {
	g, kept := r.graph(), map[*Command]bool{}
	var keep func(c *Command)
	keep = func(c *Command) {
		if kept[c] || c.Role != trace.Recipe {
			return
		}
		kept[c] = true
		for _, u := range c.Uses {
			path := r.Paths[u.path()].Name
			for _, writer := range g.writers[path] {
				if g.isDir(path) || g.before(writer, c) {
					keep(writer)
				}
			}
		}
	}
	for _, c := range g.commands {
		// automake makes each object in a subdirectory depend on a stamp, which no compiler reads.
		if r.compiles(c) && !c.RanOwnProgram || strings.HasSuffix(c.Target, "/.dirstamp") {
			keep(c)
		}
	}
	for _, c := range g.commands {
		c.Volatile = c.Volatile || c.builds() && !kept[c] && r.hasOutputs(c)
	}
}
