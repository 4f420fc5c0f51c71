package reuse

import (
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// graph indexes a record: which command started which, and which touched each path. It is valid until the record's commands change.
type graph struct {
	*Record
	commands []*Command
	parent   map[*Command]*Command
	depth    map[*Command]int
	// writers and users are by path. users has only the paths that have a writer, and the directories that were listed.
	writers map[string][]*Command
	users   map[string][]user
	// entries has the written paths in each directory.
	entries map[string][]string
	// needs remembers what a recipe waits for, directly or not.
	needs map[*Command]map[string]bool
}

type user struct {
	*Command
	use Use
}

func (r *Record) graph() *graph {
	g := &graph{Record: r, parent: map[*Command]*Command{}, depth: map[*Command]int{}, writers: map[string][]*Command{},
		users: map[string][]user{}, entries: map[string][]string{}, needs: map[*Command]map[string]bool{}}
	for c := range r.Root.all() {
		g.commands = append(g.commands, c)
		for _, child := range c.Children {
			g.parent[child], g.depth[child] = c, g.depth[c]+1
		}
		for _, u := range c.Uses {
			p := &r.Paths[u.path()]
			if p.How&(trace.Write|trace.List) == 0 || !trace.InWorkspace(p.Name) {
				continue
			}
			g.users[p.Name] = append(g.users[p.Name], user{c, u})
			if !u.has(trace.Write) {
				continue
			}
			if g.writers[p.Name] == nil {
				g.entries[tree.Parent(p.Name)] = append(g.entries[tree.Parent(p.Name)], p.Name)
			}
			g.writers[p.Name] = append(g.writers[p.Name], c)
		}
	}
	return g
}

// commonAncestor returns the closest common ancestor of a and b, which may be one of them, and its children that lead to each.
// A child is nil if that command is the ancestor itself.
func (g *graph) commonAncestor(a, b *Command) (common, toA, toB *Command) {
	for a != b {
		if g.depth[a] >= g.depth[b] {
			a, toA = g.parent[a], a
		} else {
			b, toB = g.parent[b], b
		}
	}
	return a, toA, toB
}

// isBelow reports whether outer has started inner, directly or not.
func (g *graph) isBelow(inner, outer *Command) bool {
	common, _, _ := g.commonAncestor(inner, outer)
	return common == outer && inner != outer
}

// before reports whether a clean build ends a before it starts b. It is false if that cannot be shown, or one has started the other.
func (g *graph) before(a, b *Command) bool {
	common, toA, toB := g.commonAncestor(a, b)
	switch {
	case toA == nil || toB == nil:
		return false
	case common.Rules == nil: // A script runs one make after the other.
		return !common.Overlapping && slices.Index(common.Children, toA) < slices.Index(common.Children, toB)
	case toA.Role != trace.Recipe || toB.Role != trace.Recipe:
		return toB.Role == trace.Recipe
	}
	end, start := g.cleanSpan(a, toA).End, g.cleanSpan(b, toB).Start
	return !common.Rules.Rewritten && end != 0 && end < start || g.waitsFor(common, toB, toA)
}

// cleanSpan returns when a command ran in the first, full build.
// For a command that came later, it returns the span of its closest ancestor that ran then, up to top.
func (g *graph) cleanSpan(c, top *Command) Span {
	for c.Clean == (Span{}) && c != top {
		c = g.parent[c]
	}
	return c.Clean
}

// waitsFor reports whether the rules of a runner say that one of its recipes needs another.
func (g *graph) waitsFor(runner, recipe, other *Command) bool {
	answer := runner.Rules.Answer
	if answer == nil {
		return false
	}
	needed := g.needs[recipe]
	if needed == nil {
		needed = map[string]bool{}
		for pending := g.targetsOf(runner, recipe); len(pending) > 0; pending = pending[1:] {
			for _, prerequisite := range answer.Prerequisites[pending[0]] {
				if !needed[prerequisite] {
					needed[prerequisite], pending = true, append(pending, prerequisite)
				}
			}
		}
		g.needs[recipe] = needed
	}
	return slices.ContainsFunc(g.targetsOf(runner, other), func(target string) bool { return needed[target] })
}

func (g *graph) targetsOf(runner, recipe *Command) []string {
	if runner.Role == trace.Make {
		return []string{recipe.Name}
	}
	return slices.Collect(g.written(recipe))
}

// touchesAhead reports whether, in a clean build, a command uses a path before the writer writes it.
func (g *graph) touchesAhead(u user, writer *Command) bool {
	if g.isBelow(writer, u.Command) {
		return u.use.has(early)
	}
	return g.before(u.Command, writer)
}

// touchesAfter reports whether, in a clean build, a command uses a path only after the writer has written it.
func (g *graph) touchesAfter(u user, writer *Command) bool {
	if g.isBelow(writer, u.Command) {
		return !u.use.has(early)
	}
	return g.isBelow(u.Command, writer) || g.before(writer, u.Command)
}

func (g *graph) isDir(path string) bool {
	return g.Outputs[path].Kind == tree.Directory || g.Owed[path].Kind == tree.Directory
}

// writersBelow returns the commands that wrote in a directory, at any depth.
func (g *graph) writersBelow(dir string) (found []*Command) {
	for _, path := range g.entries[dir] {
		found = slices.Concat(found, g.writers[path], g.writersBelow(path))
	}
	return found
}

// runnerOf returns the runner whose choice of commands depends on what c finds, or nil.
func (g *graph) runnerOf(c *Command) *Command {
	switch {
	case c.Role == trace.Query:
		return g.parent[c]
	case c.Rules != nil:
		return c
	}
	return nil
}
