package reuse

import (
	"iter"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// conflict is a path that two commands shared, in an order that a clean build need not have.
type conflict struct {
	user, writer *Command
	path         string
}

// WhyUnreliable says why the outputs may differ from a clean build's, or is empty if they cannot.
// If the rules of a make or ninja could decide that, it returns a question for that runner instead.
func (r *Record) WhyUnreliable() (reason string, open *Question) {
	if r.Surprise != "" {
		return r.Surprise, nil
	}
	g := r.graph()
	for c := range g.conflicts() {
		if common, toUser, toWriter := g.commonAncestor(c.user, c.writer); common.Rules != nil && common.Rules.Answer == nil && toUser != nil && toWriter != nil {
			return "", new(g.question(common))
		}
		return r.label(c.user) + " uses " + Display(c.path) + ", and no rule says which of them is made first", nil
	}
	return "", nil
}

func (g *graph) conflicts() iter.Seq[conflict] {
	return func(yield func(conflict) bool) {
		for _, c := range g.commands {
			if c.Undone || c.Role == trace.Bookkeeping || c.Role.IsPart() {
				continue
			}
			for _, u := range c.Uses {
				p := &g.Paths[u.path()]
				if p.How&(trace.Write|trace.List) == 0 {
					continue
				}
				for _, found := range g.conflictsAt(user{c, u}, p.Name) {
					if !c.Raced[found.path] && !yield(found) {
						return
					}
				}
			}
		}
	}
}

func (g *graph) conflictsAt(u user, path string) (found []conflict) {
	check := func(path string, isOrdered func(u user, writer *Command, path string) bool) {
		for _, writer := range g.writers[path] {
			if writer != u.Command && writer.builds() && !writer.Role.IsPart() && !isOrdered(u, writer, path) {
				found = append(found, conflict{u.Command, writer, path})
			}
		}
	}
	if !u.builds() {
		if u.use.has(trace.Read) && !u.use.has(trace.Write) {
			check(path, g.isMakefileOrdered)
		}
		return found
	}
	if !g.isDir(path) {
		check(path, g.isFileOrdered)
	}
	if dir := tree.Parent(path); u.use.has(trace.Write) && g.isDir(dir) {
		check(dir, g.isDirOrdered)
	}
	if u.use.has(trace.List) {
		for _, entry := range g.entries[path] {
			check(entry, g.isEntryOrdered)
		}
	}
	return found
}

// ranFirst reports whether a command that uses a path last ran before the one that writes it.
func (g *graph) ranFirst(u user, writer *Command) bool {
	if g.isBelow(writer, u.Command) {
		return writer.Undone || u.Last.Start < writer.Last.Start
	}
	return writer.Undone || u.Last.End < writer.Last.Start
}

// isFileOrdered reports whether a clean build runs the two commands in a fixed order, and they last ran in that order.
func (g *graph) isFileOrdered(u user, writer *Command, _ string) bool {
	switch {
	case g.touchesAhead(u, writer):
		return g.ranFirst(u, writer)
	case g.isBelow(u.Command, writer), g.isBelow(writer, u.Command):
		return true
	}
	return g.before(writer, u.Command) && !writer.Undone && writer.Last.End < u.Last.Start
}

// isDirOrdered assumes that a command which tests for a directory before it writes there would create it if it were missing.
func (g *graph) isDirOrdered(u user, writer *Command, dir string) bool {
	return slices.ContainsFunc(g.users[dir], func(other user) bool { return other.Command == u.Command }) || g.touchesAfter(u, writer)
}

// isEntryOrdered allows a listing to show a file that a clean build makes concurrently, but not one that it makes later.
func (g *graph) isEntryOrdered(u user, writer *Command, path string) bool {
	_, stands := g.Outputs[path]
	return !stands || !g.touchesAhead(u, writer) || g.ranFirst(u, writer)
}

// isMakefileOrdered checks the order for a generated file that make or its $(shell) has read.
func (g *graph) isMakefileOrdered(u user, writer *Command, path string) bool {
	output, stands := g.Outputs[path]
	return !stands || output.Content == DependencyList || g.isBelow(writer, g.runnerOf(u.Command)) || g.touchesAfter(u, writer)
}
