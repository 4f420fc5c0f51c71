package sandbox

import (
	"syscall"
	"time"
)

// terminate sends TERM to a step's processes, and waits for at most the grace period.
func (s *Sandbox) terminate(c *child, p Process, exited <-chan struct{}) {
	if p.Stopping != nil {
		p.Stopping(c.spawner)
	}
	signals := []syscall.Signal{syscall.SIGTERM}
	if p.Interactive {
		signals = append(signals, syscall.SIGHUP)
	}
	c.spawner.Close()
	grace := time.After(s.Grace)
	for !s.signal(c, signals) { // The sandbox is still being set up.
		select {
		case <-exited:
			return
		case <-grace:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
	select {
	case <-exited:
	case <-grace:
	}
}

// signal reports whether there was a process to signal.
func (s *Sandbox) signal(c *child, signals []syscall.Signal) bool {
	processes := s.processesOf(c)
	for _, p := range processes {
		for _, signal := range signals {
			_ = syscall.Kill(p.pid, signal) // It may have ended since.
		}
	}
	return len(processes) > 0
}

// kill ends all that is left of a step.
func (c *child) kill() {
	c.spawner.Close()
	if c.status == nil { // The reaper must live to kill the rest.
		_ = c.lifeline.Close()
	} else {
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
	}
}
