package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/kiln/kiln/agent/internal/spawn"
)

// Process is one command of a job.
type Process struct {
	// Argv is empty for an Instance.
	Argv []string
	// Env is all of its environment.
	Env []string
	// Dir is its working directory, as it sees it.
	Dir string
	// Output takes stdout and stderr as one stream.
	Output io.Writer
	// Image, if set, takes the place of the host's files. Emulate is its architecture, if that is not the host's.
	Image   *Image
	Emulate string
	Binds   []Bind
	// Shared are the host's paths that it must see, wherever they lie.
	Shared []string
	// Devices are the host's device nodes that it may use, as far as they exist.
	Devices []string
	Network bool
	// FixedIdentity gives it the same user and host name on every node.
	FixedIdentity bool
	// Memory caps what its processes use together; 0 for no cap.
	Memory int64
	// Files are passed to the process as descriptors, starting at FirstFile.
	Files []*os.File
	// Sockets are the sockets among its Binds that it may connect to, as it sees them.
	Sockets []string
	// Hostname, if set, replaces the node's.
	Hostname string
	// Interactive sends HUP along with TERM, which an interactive shell ignores.
	Interactive bool
	// Started, if set, gets a client for starting more processes beside this one. They end when this one does.
	Started func(*spawn.Client)
	// Stopping, if set, is called when the context has ended, before the processes get TERM. Started must be set too.
	Stopping func(*spawn.Client)
	// Supervised says that the first process is kiln's own, and that it starts the job's. Argv must then begin with a path.
	Supervised bool
	// Silent, if set, is called after a long silence, with the tree of processes. It is never called during a write to Output.
	Silent func(quiet time.Duration, processes []string)
}

// FirstFile is the descriptor of a process's first file. The sandbox needs those below it.
const FirstFile = spawnFD + 1

// Exit is how a process ended.
type Exit struct {
	// Code is 128 plus the signal's number if one ended it.
	Code int
	// Stopped is true if kiln ended it: for a cap, or because its context ended.
	Stopped bool
	// Killed is true if it had no chance to clean up, so that what it was writing may be cut short.
	Killed bool
	// OverMemory is true if it was killed for passing its cap.
	OverMemory bool
	// TooManyProcesses is true if it was killed for passing Options.MaxProcesses.
	TooManyProcesses bool
	// MissingMounts are the unavailable mounts that the process may have needed.
	MissingMounts []MissingMount
	// Processes is the tree of those that had to be stopped, if any.
	Processes []string
}

// Run runs a process to its end, and leaves none of its children running.
// When ctx ends, they get TERM, and KILL after the grace period. An error means that there is no exit status.
func (s *Sandbox) Run(ctx context.Context, p Process) (Exit, error) {
	// The signal for the parent's death is sent when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child, err := s.start(p)
	if err != nil {
		return Exit{}, err
	}
	defer child.close()
	if p.Started != nil {
		p.Started(child.spawner)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	copied := make(chan error, 1)
	go func() {
		err := s.copyOutput(child, p)
		if err != nil {
			stop() // Nobody reads the pipe any more.
		}
		copied <- err
	}()
	exit := s.wait(ctx, child, p)
	// If the reaper itself was killed, a process that it could not end may hold the pipe for ever.
	if !s.Enabled() && !child.cmd.ProcessState.Exited() {
		defer time.AfterFunc(time.Second, func() { _ = child.output.Close() }).Stop()
	}
	if err := <-copied; err != nil {
		return exit, fmt.Errorf("writing the log: %w", err)
	}
	// A trace will show which of these mounts the step used. Without a trace, only a failure is blamed on a mount, and only on a late one.
	exit.MissingMounts = slices.DeleteFunc(s.missingMounts(child), func(m MissingMount) bool { return !p.Supervised && (m.IsDead || exit.Code == 0) })
	return exit, s.checkStarted(ctx, child, exit)
}

func (s *Sandbox) checkStarted(ctx context.Context, c *child, exit Exit) error {
	if s.Enabled() && ctx.Err() == nil && !exit.Stopped && !c.ranCommand() {
		return fmt.Errorf("the sandbox did not start, or was killed (bwrap's status is %d)", exit.Code)
	}
	return nil
}

func (s *Sandbox) wait(ctx context.Context, c *child, p Process) (exit Exit) {
	exited := make(chan struct{})
	go func() {
		_ = c.cmd.Wait() // ProcessState tells.
		close(exited)
	}()
	tasks, taskLook := &taskCounter{pid: c.cmd.Process.Pid, most: s.MaxProcesses}, time.NewTimer(0)
	for memoryLooks, waiting := c.memoryWatch(p.Memory), true; waiting; {
		select {
		case <-exited:
			waiting = false
		case <-ctx.Done():
			exit.Processes, waiting = describe(s.processesOf(c)), false
			// The node may have run out of processes because of this very step.
			exit.TooManyProcesses, _ = tasks.look()
			if !exit.TooManyProcesses {
				s.terminate(c, p, exited)
			}
		case <-taskLook.C:
			var next time.Duration
			exit.TooManyProcesses, next = tasks.look()
			if exit.TooManyProcesses {
				exit.Processes, waiting = describe(s.processesOf(c)), false
			}
			taskLook.Reset(next)
		case <-memoryLooks:
			if processes := s.processesOf(c); exceeds(processes, p.Memory) {
				exit.Processes, exit.OverMemory, waiting = describe(processes), true, false
			}
		}
	}
	c.kill() // Usually none is left.
	<-exited
	status, _ := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	exit.Code, exit.OverMemory = spawn.ExitCode(status), exit.OverMemory || c.cgroup.wasExceeded()
	exit.Stopped = ctx.Err() != nil || exit.OverMemory || exit.TooManyProcesses
	exit.Killed = exit.OverMemory || exit.TooManyProcesses || exit.Code > 128 && exit.Code != 128+int(syscall.SIGTERM)
	return exit
}
