package reuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
)

// A make that has a rule for one of its makefiles remakes that first, and then starts again. A warm run
// finds the makefile in place, and skips all that. This file deals with the ways in which that can show.

func (g *graph) noteIncluded(runner *Command) {
	runner.Rules.Included = map[string]bool{}
	for _, c := range append([]*Command{runner}, runner.Children...) {
		for _, u := range c.Uses {
			if p := &g.Paths[u.path()]; g.runnerOf(c) == runner && u.has(trace.Read) && p.How&trace.Write != 0 && p.Was.Kind == 0 {
				runner.Rules.Included[p.Name] = true
			}
		}
	}
}

// isIncluded reports whether a clean build's make reads one of its own outputs. It does not if the recipe for that fails.
func (g *graph) isIncluded(runner *Command, path string) bool {
	writers := g.writers[path]
	isRemade := slices.ContainsFunc(writers, func(w *Command) bool { return w.Target == path && g.remakesMakefile(runner, w) })
	return (isRemade || runner.Rules.Included[path]) && !slices.ContainsFunc(writers, func(w *Command) bool { return w.Failed })
}

// remakesMakefile reports whether a recipe's target is a file that a runner has read.
func (g *graph) remakesMakefile(runner, recipe *Command) bool {
	return slices.ContainsFunc(g.users[recipe.Target], func(u user) bool { return u.Command == runner && u.use.has(trace.Read) })
}

const countsRestarts = "the makefiles use MAKE_RESTARTS"

// mayCountRestarts is true for a make that cannot be queried, because a dry run never restarts.
func (c *Command) mayCountRestarts() bool {
	return c.Rules.CountsRestarts && slices.ContainsFunc(c.Children, func(recipe *Command) bool { return recipe.Volatile })
}

// keepRestarts forces a make that counts its restarts to remake its makefiles in every run. It returns their recipes.
func (g *graph) keepRestarts(runner *Command) (recipes []*Command) {
	for _, c := range runner.Children {
		if runner.Rules.CountsRestarts && g.remakesMakefile(runner, c) {
			c.Volatile, recipes = true, append(recipes, c)
		}
	}
	return recipes
}

// followMakefiles looks at what a warm run has done about the makefiles that make remakes.
func (m *merger) followMakefiles(g *graph) {
	for c, old := range m.fresh {
		switch runner := g.parent[c]; {
		case c.Role == trace.Make:
			if slices.ContainsFunc(g.keepRestarts(c), m.isKept) {
				m.Surprise = cmp.Or(m.Surprise, countsRestarts)
			}
		case c.Role == trace.Recipe && c.Failed != old.Failed && g.remakesMakefile(runner, c):
			m.reinvoke(runner) // make reads it only if the recipe passes.
		}
	}
}
