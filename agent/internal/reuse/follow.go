package reuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
)

// followChanges marks the kept commands and the runners that a warm run has outdated.
func (m *merger) followChanges(g *graph) {
	for _, dir := range m.Orphans {
		for _, c := range g.writersBelow(dir) {
			if c.builds() && !c.Undone {
				c.Stale = cmp.Or(c.Stale, "nothing creates "+Display(dir)+" any more")
			}
		}
	}
	for _, c := range g.commands {
		for _, u := range c.Uses {
			path := m.Paths[u.path()].Name
			if m.changed[path] || m.renamed[path] {
				m.followPath(g, user{c, u}, path)
			}
			if u.has(trace.List) {
				m.followListing(g, user{c, u}, path)
			}
		}
	}
	m.followMakefiles(g)
	m.checkNewCommands(g)
}

// checkNewCommands checks the makes and the recipes that are new in the record.
func (m *merger) checkNewCommands(g *graph) {
	for c, old := range m.fresh {
		if c.Role == trace.Make && !old.Role.IsRunner() {
			g.noteIncluded(c)
			c.Rules.Doubted = len(g.laterOutputs(c)) > 0
		}
	}
	for c, old := range m.fresh {
		if c.Role == trace.Recipe && (c.Digest != old.Digest || old.Unexplained) && (c.Failed || m.hasOutputs(c)) {
			m.explain(g.parent[c], c)
		}
	}
}

func (m *merger) isKept(c *Command) bool {
	_, isFresh := m.fresh[c]
	return c.builds() && !isFresh && !c.Undone
}

// precedesAll reports whether, in a clean build, a command uses a path before all of this run's changes to it.
func (m *merger) precedesAll(g *graph, u user, path string) bool {
	writers := g.writers[path]
	return len(writers) > 0 && !slices.ContainsFunc(writers, func(w *Command) bool { return !g.before(u.Command, w) })
}

func (m *merger) followPath(g *graph, u user, path string) {
	if m.isKept(u.Command) && (u.use.has(trace.Write) || !m.precedesAll(g, u, path)) && (m.renamed[path] || !g.isDir(path)) {
		u.Stale = cmp.Or(u.Stale, m.label(u.Command)+" depends on "+Display(path)+", which the run has changed")
	}
	runner := g.runnerOf(u.Command)
	if runner == nil || u.use.has(trace.Write) {
		return
	}
	now, owed := m.Outputs[path], m.Owed[path]
	isList := now.Content == DependencyList || now.Kind == 0 && owed.Content == DependencyList
	switch {
	case u.use.has(trace.Read) && !isList && !now.SameAs(owed) && u.Role == trace.Make:
		m.reinvoke(runner)
	case u.use.has(trace.Read) && !isList && !now.SameAs(owed):
		runner.Rules.doubt(u.Rules != nil)
	case m.renamed[path] && m.affectsRunner(g, u, path):
		runner.Rules.doubt(false)
	}
}

func (m *merger) followListing(g *graph, u user, dir string) {
	for _, path := range m.reshaped[dir] {
		switch {
		case m.isKept(u.Command) && !m.precedesAll(g, u, path):
			u.Stale = cmp.Or(u.Stale, m.label(u.Command)+" depends on the names in "+Display(dir)+", which the run has changed")
		case g.runnerOf(u.Command) != nil && m.affectsRunner(g, u, path):
			g.runnerOf(u.Command).Rules.doubt(false)
		}
	}
}

// affectsRunner reports whether creating or removing a generated file can change which commands a runner starts.
// make reads its makefiles before its own recipes have made anything, but a later recipe may call $(shell) or $(wildcard).
func (m *merger) affectsRunner(g *graph, u user, path string) bool {
	if u.Role == trace.Query {
		return !m.precedesAll(g, u, path)
	}
	if u.Role == trace.Ninja {
		return false
	}
	writers, isText := g.writers[path], m.Outputs[path].Content == Other && m.Owed[path].Content == Other
	if len(writers) == 0 {
		return m.Owed[path].Kind != 0 && (isText || u.Rules.Answer == nil)
	}
	return slices.ContainsFunc(writers, func(w *Command) bool {
		isSideOutput := isText && u.use.has(trace.List) && w.Target != path && g.isBelow(w, u.Command)
		return w.builds() && (isSideOutput || g.before(w, u.Command))
	})
}

// explain requires proof that a clean build would also run a new or changed recipe.
// make may have come to it through a $(wildcard) that met an output of the last build.
func (m *merger) explain(runner, recipe *Command) {
	answer := runner.Rules.Answer
	switch old, isFresh := m.fresh[runner]; {
	case runner.Role != trace.Make, answer != nil && m.hasRun(recipe, answer.Recipes[recipe.Name]):
	case answer != nil && !answer.Early:
		m.Surprise = cmp.Or(m.Surprise, "the recipe for "+m.label(recipe)+" depends on what earlier builds have left")
	case !isFresh || old.Role.IsRunner():
		recipe.Unexplained = true
		runner.Rules.doubt(false)
	}
}

// WhyRunAgain says why the step must run once more: its last run has outdated a command. It is empty if none is outdated.
func (r *Record) WhyRunAgain() string {
	for c := range r.Root.all() {
		if c.Stale != "" {
			return c.Stale
		}
	}
	return ""
}
