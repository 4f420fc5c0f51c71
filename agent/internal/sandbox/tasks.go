package sandbox

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/room"
)

// taskLimit returns the RLIMIT_NPROC of a step. The kernel holds a step there until the next look finds it past its cap.
func (s *Sandbox) taskLimit() int {
	if s.MaxProcesses == 0 {
		return 0
	} else if !s.countsTasksApart {
		return room.SharedTaskLimit()
	}
	return s.MaxProcesses + s.MaxProcesses/3
}

// kernelCountsTasksByNamespace is true from Linux 5.14 on. Before that, RLIMIT_NPROC counts all of a user's tasks.
func kernelCountsTasksByNamespace() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
}

// hasTooManyTasks counts threads, and kiln's own processes around the step, as the kernel does.
func (s *Sandbox) hasTooManyTasks(c *child) bool {
	if s.MaxProcesses == 0 || room.AllTasks() <= s.MaxProcesses { // That saves reading all of /proc.
		return false
	}
	tasks := 0
	for _, p := range readProcessTable().below(c.cmd.Process.Pid) {
		tasks += p.threads
	}
	return tasks > s.MaxProcesses
}
