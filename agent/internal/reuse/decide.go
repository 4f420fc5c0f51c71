package reuse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
)

// Decision says what to undo before a step runs.
type Decision struct {
	// Stale has the commands whose outputs must be removed.
	Stale map[*Command]bool
	// Doubted has the runners (makes and ninjas) that may now run different commands. The value is true if their makefiles have changed.
	Doubted map[*Command]bool
	// OwnFiles has the files that those runners wrote themselves, as with $(file). They write them again if they still want to.
	OwnFiles []string
}

// WhyRun says why a step cannot be reused. It is empty if its outputs are still valid.
func WhyRun(r *Record, changes Changes) string {
	if len(changes.Paths) > 0 {
		// Prefer a file that was read: it is more likely the user's own edit than one that was only listed or looked for.
		rank := func(i int) int {
			return slices.IndexFunc([]trace.How{trace.Read, trace.Look, trace.Measure, trace.List}, func(how trace.How) bool { return changes.Paths[i].Ways&how != 0 })
		}
		first := slices.MinFunc(slices.Collect(maps.Keys(changes.Paths)), func(a, b int) int {
			return cmp.Or(rank(a)-rank(b), cmp.Compare(r.Paths[a].Name, r.Paths[b].Name))
		})
		reason := r.Paths[first].describe(changes.Paths[first])
		if more := len(changes.Paths) - 1; more > 0 {
			reason += fmt.Sprintf(", and %d more", more)
		}
		return reason
	}
	if !r.Passed {
		return "the last build did not get through it"
	} else if len(changes.Lost) > 0 {
		return "a later step changed " + Display(slices.Min(slices.Collect(maps.Keys(changes.Lost))))
	}
	for c := range r.Root.all() {
		if reason := cmp.Or(c.Untracked, c.Stale); reason != "" {
			return reason
		}
	}
	if len(changes.Retimed) > 0 {
		return "other files are the last edited now"
	}
	return ""
}

// Decide returns what to undo so that a run of the step ends as a clean one would.
func Decide(r *Record, changes Changes) Decision {
	d := decider{graph: r.graph(), Decision: Decision{Stale: map[*Command]bool{}, Doubted: map[*Command]bool{}}}
	changed := make([]trace.How, len(r.Paths))
	for i, change := range changes.Paths {
		changed[i] = change.Ways
	}
	retimed := map[string]bool{}
	for _, path := range changes.Retimed {
		retimed[path] = true
	}
	mayCompareTimes := func(u Use) bool { return !u.has(trace.Read) && retimed[r.Paths[u.path()].Name] } // As test -nt does.
	for _, c := range d.commands {
		d.compare(c, changed)
		switch {
		case c.Dropped:
			d.drop(c)
		case c.Stale != "", c.Volatile, c.Untracked != "", c.Failed && !r.Passed && c.builds():
			d.markStale(c)
		case len(changes.Retimed) > 0 && r.hasOutputs(c) && (c.Preexisting || slices.ContainsFunc(c.Uses, mayCompareTimes)):
			d.markStale(c)
		}
		if c.Untracked != "" && d.runnerOf(c) != nil {
			d.doubt(d.runnerOf(c), false)
		}
	}
	for path := range changes.Lost {
		for _, writer := range d.writers[path] {
			d.markStale(writer)
		}
	}
	return d.Decision
}

type decider struct {
	*graph
	Decision
}

// compare applies the changes in the world to one command.
func (d *decider) compare(c *Command, changed []trace.How) {
	var ways trace.How
	for _, u := range c.Uses {
		ways |= u.how() & changed[u.path()]
	}
	switch {
	case ways == 0:
	case c.Rules != nil:
		d.doubt(c, ways&trace.Read != 0)
	case c.Role == trace.Query:
		d.doubt(d.parent[c], false)
	default:
		d.markStale(c)
		for _, runner := range c.Children { // It may tell them something else now.
			if runner.Rules != nil {
				d.doubt(runner, false)
			}
		}
	}
}

func (d *decider) doubt(runner *Command, rewritten bool) {
	d.Doubted[runner] = d.Doubted[runner] || rewritten
	if d.reenter(runner); runner.Role != trace.Make {
		return
	}
	for path := range d.written(runner) {
		if len(d.writers[path]) == 1 {
			d.OwnFiles = append(d.OwnFiles, path)
		}
	}
	for _, c := range runner.Children {
		if c.Role == trace.Query || rewritten && d.dependsOnMarks(c) {
			d.markStale(c)
		}
	}
}

// dependsOnMarks is true for a recipe that was affected by a "-" prefix, or by a special target such as .PHONY or
// .SECONDARY. Those do not show in the commands that make runs.
func (g *graph) dependsOnMarks(c *Command) bool {
	_, stands := g.Outputs[c.Target]
	isIntermediate := !stands && len(g.writers[c.Target]) > 1
	return c.Role == trace.Recipe && (c.Failed || c.Preexisting || isIntermediate)
}

// reenter makes sure that make reaches a command again, by undoing any stamp file that stands for its sub-make.
func (d *decider) reenter(c *Command) {
	for above := d.parent[c]; above != nil; above = d.parent[above] {
		if above.Role == trace.Recipe && slices.Contains(d.writers[above.Target], above) {
			d.markStale(above)
		}
	}
}

// markStale marks a command as stale, and with it every command whose outputs cannot stay when it runs again.
func (d *decider) markStale(c *Command) {
	if d.Stale[c] || c.Undone || c.Rules != nil {
		return
	}
	d.Stale[c] = true
	if !c.builds() {
		return
	}
	d.reenter(c)
	for _, u := range c.Uses {
		p := &d.Paths[u.path()]
		switch {
		case p.How&trace.Write == 0:
		case !d.isDir(p.Name):
			d.markLaterWriters(user{c, u}, p.Name)
			if u.has(trace.Write) {
				d.markUsers(c, p.Name)
			}
		case u.has(trace.Write) && p.Name == c.Target: // make would take the directory for the finished target.
			d.markAll(d.writersBelow(p.Name))
		}
		if u.has(trace.List) {
			d.markLaterEntries(user{c, u}, p.Name)
		}
	}
}

func (d *decider) markAll(commands []*Command) {
	for _, c := range commands {
		d.markStale(c)
	}
}

// markUsers marks the commands that saw what a stale one wrote.
func (d *decider) markUsers(writer *Command, path string) {
	for _, u := range d.users[path] {
		if u.builds() && (u.use.has(trace.Write) || !d.before(u.Command, writer)) {
			d.markStale(u.Command)
		}
	}
}

// markLaterWriters keeps a stale command from finding a file that a clean build may not have made by then.
func (d *decider) markLaterWriters(u user, path string) {
	for _, writer := range d.writers[path] {
		if writer.builds() && !d.touchesAfter(u, writer) {
			d.markStale(writer)
		}
	}
}

// markLaterEntries does for the names in a directory what markLaterWriters does for a file.
// Names that a clean build makes concurrently may stay.
func (d *decider) markLaterEntries(u user, dir string) {
	for _, path := range d.entries[dir] {
		for _, writer := range d.writers[path] {
			if _, stands := d.Outputs[path]; stands && writer.builds() && d.touchesAhead(u, writer) {
				d.markStale(writer)
			}
		}
	}
}

// drop marks a command that will not run again, and the commands that used its files.
func (d *decider) drop(top *Command) {
	for c := range top.all() {
		d.markStale(c)
		d.Stale[c] = true
		for path := range d.written(c) {
			if d.isDir(path) && c.builds() {
				d.markAll(d.writersBelow(path))
				d.markUsers(c, path)
			}
		}
	}
}
