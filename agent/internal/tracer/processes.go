package tracer

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// process is shared by its threads. Its plain fields change only at an exec, which ends the other threads.
type process struct {
	id int
	inherited
	// heads are the commands whose exit status is this process's.
	heads []*command
	// forkedByRunner is true between a fork by make or ninja and the exec that shows what the child is for.
	forkedByRunner bool
	// isOrphan is true if its parent ended before it was seen, so that its command is not known.
	isOrphan bool

	dir             atomic.Pointer[string]
	usesLoaderCache atomic.Bool
	// metDirectory is true once it has tried to create a directory that was there.
	metDirectory atomic.Bool
}

// inherited is what a process passes on to its children.
type inherited struct {
	// inCompiler is true for a compiler, and for all that it starts.
	inCompiler bool
	command    *command
	// program is the name that a user would know: the driver for a part of a compiler, and the script for a shell.
	program         string
	isShell, isDash bool
	// isUnloggedGit is true for a git, or a program with libgit2, whose questions the agent cannot follow.
	isUnloggedGit bool
	// compile is set within a run of ccache, and phase says which of its children this is, or comes from.
	compile *compile
	phase   compilePhase
}

func (p *process) workingDir(thread int) string {
	if dir := p.dir.Load(); dir != nil {
		return *dir
	}
	dir := procLink(thread, "cwd")
	if thread == p.id { // Another thread might ask between the note of a chdir and the call itself.
		p.dir.Store(&dir)
	}
	return dir
}

type thread struct {
	process *process
	// startedAt distinguishes it from a later process with the same id. confirmedAt is when it was last known to be the same process.
	startedAt   string
	confirmedAt time.Duration
}

// processes finds the process that made a call. The kernel does not report forks, so a new process is looked up in /proc.
type processes struct {
	self  int
	began time.Time
	root  *command

	mu      sync.Mutex
	threads map[int]*thread
	started bool
}

// minPIDReuseTime is less than the time that a kernel needs to run through all process ids.
const minPIDReuseTime = 100 * time.Millisecond

// of returns the process of a thread, or nil if it has ended.
func (ps *processes) of(id int) *process {
	now := time.Since(ps.began)
	ps.mu.Lock()
	known := ps.threads[id]
	if known != nil && now-known.confirmedAt < minPIDReuseTime {
		known.confirmedAt = now
		ps.mu.Unlock()
		return known.process
	}
	ps.mu.Unlock()

	status, alive := readStatus(id)
	if !alive {
		return nil
	}
	var p *process
	switch {
	case known != nil && known.startedAt == status.startedAt:
		p = known.process
	case status.isThread:
		p = ps.of(leaderOf(id))
	default:
		p = ps.newProcess(id, status.parent)
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if latest := ps.threads[id]; latest != nil && latest.startedAt == status.startedAt { // Another listener was quicker.
		p = latest.process
	}
	if p != nil {
		ps.threads[id] = &thread{p, status.startedAt, now}
	}
	return p
}

func (ps *processes) newProcess(id, parentID int) *process {
	if parentID == ps.self {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		p := &process{id: id, inherited: inherited{command: ps.root, program: "sh"}, isOrphan: ps.started}
		ps.started = true
		return p
	}
	parent := ps.of(parentID)
	if parent == nil {
		return &process{id: id, inherited: inherited{command: ps.root, program: "sh"}, isOrphan: true}
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return &process{id: id, inherited: parent.inherited, forkedByRunner: parent.command.Role.IsRunner(), isOrphan: parent.isOrphan}
}

// set changes what a process passes on, which a listener may be reading for a child.
func (ps *processes) set(p *process, to inherited) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.inherited = to
}

func (ps *processes) remove(id int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.threads, id)
}

// forgetDirs drops the cached working directories. It is called when a directory is moved.
func (ps *processes) forgetDirs() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, t := range ps.threads {
		t.process.dir.Store(nil)
	}
}

type status struct {
	parent    int
	startedAt string
	isThread  bool
}

// readStatus runs once for each process, so it takes the cheapest way.
func readStatus(id int) (s status, alive bool) {
	// "PID (NAME) STATE PARENT ...", where NAME can hold anything. A thread has -1 as its exit signal.
	const parent, startTime, exitSignal = 1, 19, 35
	var buffer [1024]byte
	fd, err := unix.Open("/proc/"+strconv.Itoa(id)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return s, false
	}
	n, _ := unix.Read(fd, buffer[:])
	_ = unix.Close(fd)
	text := buffer[:max(0, n)]
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= exitSignal {
		return s, false
	}
	s.parent, err = strconv.Atoi(string(fields[parent]))
	s.startedAt, s.isThread = string(fields[startTime]), string(fields[exitSignal]) == "-1"
	return s, err == nil
}

func leaderOf(thread int) int {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status") // A thread that has ended has no leader.
	_, text, _ = bytes.Cut(text, []byte("\nTgid:"))
	text, _, _ = bytes.Cut(text, []byte("\n"))
	leader, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	return leader
}
