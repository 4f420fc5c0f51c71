package resources

import (
	"os"
	"regexp"
)

// Memory notices that the kernel has killed a process because the node was out of memory.
type Memory struct{ killsBefore string }

// WatchMemory starts watching for processes that the kernel kills.
func WatchMemory() Memory { return Memory{oomKills()} }

var oomKillLine = regexp.MustCompile(`(?m)^oom_kill \d+`)

func oomKills() string {
	counters, _ := os.ReadFile("/proc/vmstat")
	return string(oomKillLine.Find(counters))
}

// Check returns an error if the kernel has killed any process since WatchMemory. The kernel does not say whose process it was.
func (m Memory) Check() error {
	if oomKills() != m.killsBefore {
		return &ShortageError{"the node ran out of memory, and its kernel killed a process; if the job needs much, set memory in the recipe"}
	}
	return nil
}
