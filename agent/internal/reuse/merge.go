package reuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Start fills the record from a run that had no earlier outputs. Clear must have emptied the record.
func (r *Record) Start(run Run) {
	commands, _ := r.importRun(run)
	inheritVolatile(r.Root, commands[0])
	r.Root, r.Outputs, r.Passed, r.EverPassed = commands[0], run.Outputs, run.Passed, run.Passed
	for _, c := range commands {
		c.Clean = c.Last
	}
	g := r.graph()
	for _, c := range commands {
		if c.Rules != nil {
			g.noteIncluded(c)
			g.keepRestarts(c)
		}
	}
	// A full build is correct by definition, even if it has races.
	for conflict := range g.conflicts() {
		if conflict.user.Raced == nil {
			conflict.user.Raced = map[string]bool{}
		}
		conflict.user.Raced[conflict.path] = true
	}
	r.findSeparable(run.Trace, commands)
}

// StartUntraced is Start for a run of which only the outputs are known.
func (r *Record) StartUntraced(run Run, why string) {
	*r = Record{Untraced: why, Root: &Command{Warnings: run.Warnings}, Outputs: run.Outputs, Passed: run.Passed}
}

func inheritVolatile(old, fresh *Command) {
	if old == nil {
		return
	}
	fresh.Volatile = fresh.Volatile || old.Volatile
	olds := byKey(old.Children)
	for _, child := range fresh.Children {
		inheritVolatile(olds[child.key()], child)
	}
}

type commandKey struct {
	role trace.Role
	name string
}

func (c *Command) key() commandKey { return commandKey{c.Role, c.Name} }

func byKey(commands []*Command) map[commandKey]*Command {
	keyed := make(map[commandKey]*Command, len(commands))
	for _, c := range commands {
		keyed[c.key()] = c
	}
	return keyed
}

// merger joins the commands of a warm run with those that were kept.
type merger struct {
	*Record
	// before has the outputs that the run started with. changed has the paths at which it has left something different.
	before  Outputs
	changed map[string]bool
	// renamed has the paths that the run has created or removed for good. reshaped has the same paths by directory.
	renamed     map[string]bool
	reshaped    map[string][]string
	mkdirFailed map[*Command]bool
	// touched has the paths that the run has written, if only for a moment.
	touched map[string]bool
	// fresh maps each command that this run has put into the record to the command that it replaces.
	fresh map[*Command]*Command
}

// Merge adds a warm run to the record.
func (r *Record) Merge(run Run) {
	commands, mkdirFailed := r.importRun(run)
	m := merger{Record: r, before: r.Outputs, mkdirFailed: mkdirFailed, touched: map[string]bool{}, fresh: map[*Command]*Command{}}
	for _, path := range run.Trace.Written() {
		m.touched[path] = true
	}
	r.Outputs, r.Passed = run.Outputs, run.Passed
	m.findChanges()
	r.Root = m.merge(r.Root, commands[0])
	if run.Passed {
		m.checkUndoneOutputs()
	}
	r.compact()
	m.followChanges(r.graph())
	for path := range r.Outputs {
		delete(r.Owed, path)
	}
	if run.Passed {
		r.EverPassed, r.Owed = true, nil
	}
}

func (m *merger) findChanges() {
	m.changed, m.renamed, m.reshaped = map[string]bool{}, map[string]bool{}, map[string][]string{}
	for path, output := range m.Outputs {
		old, stood := m.before[path]
		_, owed := m.Owed[path]
		if !stood || !old.SameAs(output) {
			m.changed[path] = true
		}
		if !stood && !owed {
			m.renamed[path] = true
		}
	}
	for path := range m.before {
		if _, stands := m.Outputs[path]; !stands {
			m.changed[path], m.renamed[path] = true, true
		}
	}
	for path := range m.Owed {
		if _, isBack := m.Outputs[path]; !isBack && m.Passed {
			m.renamed[path] = true
		}
	}
	for path := range m.renamed {
		m.reshaped[tree.Parent(path)] = append(m.reshaped[tree.Parent(path)], path)
	}
}

// merge returns the command to record for one that has just run. old is its earlier record, or nil if it is new.
func (m *merger) merge(old, fresh *Command) *Command {
	if old == nil {
		old = &Command{Undone: true, Rules: fresh.Rules}
	}
	fresh.Children = m.mergeChildren(old, fresh)
	fresh.Clean, fresh.Raced, fresh.Volatile = old.Clean, old.Raced, fresh.Volatile || old.Volatile
	if !m.Passed && fresh.failedWithin(old.Lines) { // It is the same recipe, and make need not be asked about it.
		fresh.Digest = old.Digest
	}
	// Until the step first passes, all its runs together count as the first, full build.
	if !m.EverPassed && old.Clean == (Span{}) {
		fresh.Clean = fresh.Last
	} else if !m.EverPassed && old.Failed {
		fresh.Clean.End = fresh.Last.End
	}
	switch {
	case fresh.Rules != nil:
		old.Rules.CountsRestarts = fresh.Rules.CountsRestarts
		fresh.Uses, fresh.Rules = union(old.Uses, fresh.Uses), old.Rules
		fresh.Rules.Due = false
		if old.Role.IsRunner() && old.Digest != fresh.Digest {
			m.reinvoke(fresh)
		}
	case fresh.Role == trace.Bookkeeping && !old.Undone:
		fresh.Uses = union(old.Uses, fresh.Uses)
	case old.Undone:
		m.inheritDirs(old, fresh)
	case m.isRepeat(old, fresh):
		old.Children, old.Overlapping, old.Warnings = fresh.Children, fresh.Overlapping, fresh.Warnings
		return old
	case m.firstOf(old, m.before) != "" || m.wroteChanged(fresh):
		// It ran over its own earlier outputs, which a clean build would not have had.
		fresh.Volatile = fresh.Volatile || old.Digest == fresh.Digest && !m.sawChanged(old)
		fresh.Uses = union(old.Uses, fresh.Uses)
		if m.firstOf(old, m.before) != "" {
			fresh.Stale = m.label(fresh) + " was made over its own earlier outputs"
		}
	}
	m.fresh[fresh] = old
	return fresh
}

// reinvoke updates a runner whose flags, variables or makefiles differ from the last time.
func (m *merger) reinvoke(runner *Command) {
	runner.Rules.doubt(true)
	for _, c := range runner.Children {
		switch {
		case !m.isKept(c):
		case runner.Role == trace.Ninja: // It cannot be asked about the environment of its commands.
			c.Stale = "ninja: its environment changed"
		case c.Failed:
			c.Stale = "make may no longer ignore the failure of " + m.label(c)
		}
	}
}

func (m *merger) mergeChildren(old, fresh *Command) []*Command {
	olds, children := byKey(old.Children), make([]*Command, 0, len(fresh.Children))
	for _, child := range fresh.Children {
		children = append(children, m.merge(olds[child.key()], child))
		delete(olds, child.key())
	}
	for _, absent := range old.Children {
		if olds[absent.key()] == nil {
			continue
		}
		if absent.Role == trace.Query && absent.Undone {
			m.inheritDirs(absent, &Command{})
			continue
		}
		// A script that passes has started all its makes, and a make that passes has run all its phony recipes.
		if !fresh.Failed && (fresh.Rules == nil || absent.Phony) {
			if !absent.includes(m.hasOutputs) {
				continue
			}
			absent.Stale, absent.Dropped = "the build no longer gets to "+m.label(absent), true
		}
		children = append(children, absent)
	}
	return children
}

// isRepeat reports whether a kept command has run again and changed nothing. Its earlier record then stays.
func (m *merger) isRepeat(old, fresh *Command) bool {
	return old.Digest == fresh.Digest && old.Failed == fresh.Failed && !m.wroteChanged(old) && !m.wroteChanged(fresh) && !m.sawChanged(old)
}

func (m *merger) wroteChanged(c *Command) bool {
	return slices.ContainsFunc(c.Uses, func(u Use) bool { return u.has(trace.Write) && m.changed[m.Paths[u.path()].Name] })
}

// sawChanged reports whether this run has changed an input of a command.
func (m *merger) sawChanged(c *Command) bool {
	return slices.ContainsFunc(c.Uses, func(u Use) bool {
		path := m.Paths[u.path()].Name
		return !u.has(trace.Write) && m.changed[path] || u.has(trace.List) && m.reshaped[path] != nil
	})
}

// inheritDirs gives an undone command's directories to its next run. They were kept because they hold other commands' outputs.
func (m *merger) inheritDirs(old, fresh *Command) {
	var stayed string
	for _, u := range old.Uses {
		path := m.Paths[u.path()].Name
		if !u.has(trace.Write) || m.before[path].Kind != tree.Directory {
			continue
		}
		stayed = path
		if fresh.Failed || slices.ContainsFunc(fresh.Uses, func(again Use) bool { return again.path() == u.path() }) {
			fresh.Uses = union(fresh.Uses, []Use{u})
		} else {
			m.Orphans = append(m.Orphans, path)
		}
	}
	// What a failed run has left behind may be a temporary file of one that passes.
	missing := slices.ContainsFunc(slices.Collect(m.written(old)), func(path string) bool { return m.isStillOwed(path) && !m.touched[path] })
	if stayed != "" && old.builds() && (fresh.Failed && m.mkdirFailed[fresh] || !fresh.Failed && missing) {
		m.Surprise = cmp.Or(m.Surprise, "the recipe for "+m.label(fresh)+" acts differently where "+Display(stayed)+" is there already")
	}
	if fresh.Failed { // It still owes what it wrote before.
		fresh.Uses = union(fresh.Uses, slices.DeleteFunc(old.Uses, func(u Use) bool { return !u.has(trace.Write) }))
	}
}

func (m *merger) isStillOwed(path string) bool {
	_, owed := m.Owed[path]
	_, isBack := m.Outputs[path]
	return owed && !isBack
}

// checkUndoneOutputs checks, after a run that passed, that no command needs an output which was undone and not made again.
func (m *merger) checkUndoneOutputs() {
	var settle func(c *Command)
	settle = func(c *Command) {
		if c.Rules != nil && c.Rules.Due {
			m.Surprise = cmp.Or(m.Surprise, "make did not go back into "+c.Invocation.Dir)
		}
		for path := range m.written(c) {
			if c.Undone && c.builds() && m.isStillOwed(path) {
				m.Surprise = cmp.Or(m.Surprise, "make did not make "+Display(path)+" again")
			}
		}
		if c.Undone && c.includes(m.hasOutputs) {
			m.Surprise = cmp.Or(m.Surprise, "make did not get to "+m.label(c)+" again")
		}
		c.Children = slices.DeleteFunc(c.Children, func(child *Command) bool {
			if !child.Dropped {
				settle(child)
			}
			return child.Undone && len(child.Children) == 0 && !child.Dropped
		})
	}
	settle(m.Root)
}
