package sandbox

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/resources"
)

// taskLimit returns the RLIMIT_NPROC of a step. The kernel enforces it until the next count finds the step over its cap.
func (s *Sandbox) taskLimit() int {
	if s.MaxProcesses == 0 {
		return 0
	} else if !s.countsTasksApart {
		return resources.SharedTaskLimit()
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

// taskCounter follows how many tasks a step has. It counts threads, and kiln's own processes around the step, as the kernel does.
type taskCounter struct {
	pid, most int
	// own is the step's last count, taken at countedAt. all is the machine's total at that time.
	own, all  int
	countedAt time.Time
}

// look reports whether the step is over its cap.
// If not, it returns when to look again, which is before the step can reach its RLIMIT_NPROC, where a fork would fail unnoticed.
// A count reads all of /proc, so most calls use only the machine's total.
func (t *taskCounter) look() (isPastCap bool, next time.Duration) {
	if t.most == 0 {
		return false, time.Hour
	}
	all := resources.AllTasks()
	likely := min(all, t.own+max(0, all-t.all))
	if all > t.most && (likely > t.most || time.Since(t.countedAt) > resources.LongestTaskPause) {
		t.own, t.all, t.countedAt = 0, all, time.Now()
		for _, p := range readProcessTable().below(t.pid) {
			t.own += p.threads
		}
		likely = t.own
	}
	return likely > t.most, resources.TaskPause(t.most - likely)
}
