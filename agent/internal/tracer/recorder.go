package tracer

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/trace"
)

// recorder turns system calls into a trace. It is safe for concurrent use.
type recorder struct {
	options   Options
	rules     map[uint32]rule
	files     *files
	processes *processes
	programs  sync.Map // By *file, what the kernel needs to run one of the node's programs.
	first     sync.Once
	// wantsDebugger is set when the step must end, to run again untraced.
	wantsDebugger atomic.Bool

	mu                                 sync.Mutex
	now                                trace.Time
	commands                           []*command
	incomplete, disturbed, unloggedGit string
}

// command is a trace.Command that is still being recorded.
type command struct {
	trace.Command
	index    int
	accesses map[*file]access
	children map[childKey]*command
	// running counts its head processes that have not called exit. One that never does was killed.
	running int
	// streams are those that it started with; for a recipe, those of its last line.
	streams streams
}

type childKey struct {
	role trace.Role
	name string
}

type access struct {
	first, last        trace.Time
	how                trace.How
	wasAbsent, removed bool
}

func newRecorder(options Options) *recorder {
	r := &recorder{options: options, rules: rulesFor(options), files: newFiles(options)}
	r.processes = &processes{self: os.Getpid(), began: time.Now(), root: r.addCommand(nil, trace.Step, ""), threads: map[int]*thread{}}
	return r
}

// addCommand adds a command to the trace. The caller must hold the lock.
func (r *recorder) addCommand(parent *command, role trace.Role, name string) *command {
	r.now++
	c := &command{index: len(r.commands), accesses: map[*file]access{}, children: map[childKey]*command{}}
	c.Role, c.Name, c.Start, c.End = role, name, r.now, r.now
	if parent != nil {
		c.Parent, parent.children[childKey{role, name}] = parent.index, c
	}
	r.commands = append(r.commands, c)
	return c
}

// note records a call. The caller lets it run afterwards.
func (r *recorder) note(c *call) {
	c.recorder, c.process = r, r.processes.of(c.thread)
	c.memory.reset(c.thread)
	switch {
	case c.process == nil:
	case c.foreign:
		c.incomplete("is a program for another architecture")
	default:
		if c.process.isOrphan && r.options.Recipes && c.number != unix.SYS_EXIT_GROUP {
			c.incomplete("ran in the background, after its parent had ended")
		}
		if r.rules[c.number].note(c); c.memory.refused {
			c.incomplete("does not let its memory be read")
		}
	}
}

func (r *recorder) giveUp(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.incomplete = cmp.Or(r.incomplete, reason)
}

func (r *recorder) disturb(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.disturbed = cmp.Or(r.disturbed, reason)
}

// update changes the command of a process, under the lock.
func (r *recorder) update(p *process, change func(*command)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(p.command)
}

func (r *recorder) touch(p *process, at place, how trace.How, removes bool) {
	f, writes := at.file, how&trace.Write != 0
	switch f.area {
	case ignored:
		return
	case inStage:
		r.update(p, func(c *command) { c.Installs = c.Installs || writes })
		return
	case inRepository:
		var below string
		f, below = r.files.standIn(f)
		if writes && (below == trace.GitHead || strings.HasPrefix(below, "/refs/")) {
			r.update(p, func(c *command) { c.Untracked = p.program + ": it changes the git repository" })
		}
		if p.isUnloggedGit {
			r.update(p, func(*command) { r.unloggedGit = p.program })
		}
		how, writes = trace.Read, false
	case onNode:
		if writes {
			r.files.forget(f)
		}
	case inWorkspace:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now++
	a, seen := p.command.accesses[f]
	if !seen {
		a.first, a.wasAbsent = r.now, at.kind == absent
	}
	a.how |= how | trace.Look
	if writes {
		a.last, a.removed = r.now, removes
	}
	p.command.accesses[f], p.command.End = a, r.now
	if reads := how&(trace.Read|trace.List) != 0; f.program == "" || reads && !f.wasRead {
		f.program, f.wasRead = p.program, reads
	}
	if p.compile != nil {
		p.compile.touch(f, p.phase, how)
	}
}

func (c *call) exit() {
	r, p, failed := c.recorder, c.process, uint8(c.args[0]) != 0
	r.processes.remove(p.id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now++
	p.command.End = r.now
	p.command.MkdirFailed = p.command.MkdirFailed || failed && p.metDirectory.Load()
	for _, head := range p.heads {
		head.running--
		head.End, head.Failed = r.now, head.Failed || failed
	}
	p.heads = nil
	if p.compile != nil && p.compile.process == p {
		p.compile.finish(p.command)
	}
}

// finish returns the trace. It keeps the lock, so that a process which outlives the step can do no more.
func (r *recorder) finish(status syscall.WaitStatus) *trace.Trace {
	r.mu.Lock()
	t := &trace.Trace{Incomplete: r.incomplete, UnloggedGit: r.unloggedGit, Commands: make([]trace.Command, len(r.commands))}
	r.commands[0].Failed = status != 0
	if status != 0 {
		t.Disturbed = r.disturbed
	}
	indexes := map[*file]int32{}
	for _, c := range slices.Backward(r.commands) { // Children first.
		for f, a := range c.accesses {
			if _, listed := indexes[f]; !listed {
				indexes[f] = int32(len(t.Files))
				t.Files = append(t.Files, trace.File{Path: f.name, Program: f.program, Stamp: *cmp.Or(f.stamp.Load(), &trace.Stamp{}), Uncached: f.uncached})
			}
			c.Accesses = append(c.Accesses, trace.Access{File: indexes[f], How: a.how, First: a.first, Last: a.last, Temporary: a.wasAbsent && a.removed})
		}
		c.Failed = c.Failed || c.running > 0
		parent := r.commands[c.Parent]
		parent.End = max(parent.End, c.End)
		t.Commands[c.index] = c.Command
	}
	return t
}
