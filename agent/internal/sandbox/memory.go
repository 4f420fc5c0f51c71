package sandbox

import (
	"regexp"
	"strconv"
	"time"
)

// memoryWatch ticks when the memory of a step that no cgroup caps should be checked.
func (c *child) memoryWatch(limit int64) <-chan time.Time {
	if limit == 0 || c.cgroup != nil {
		return nil
	}
	return time.Tick(200 * time.Millisecond)
}

// ownMemory leaves out mapped files, which the kernel can drop, and divides shared pages between the processes that share them.
var ownMemory = regexp.MustCompile(`(?m)^Pss_(?:Anon|Shmem):\s+(\d+) kB`)

// exceeds reports whether processes use more memory than limit.
func exceeds(processes []running, limit int64) bool {
	var resident, own int64
	for _, p := range processes {
		resident += p.resident
	}
	if resident <= limit { // The exact figure costs a walk of their page tables.
		return false
	}
	for _, p := range processes {
		matches := ownMemory.FindAllSubmatch(procFile(p.pid, "smaps_rollup"), -1)
		if matches == nil { // A kernel before 5.3, or a process that cannot be looked into.
			now, _ := readProcess(p.pid)
			own += now.resident
		}
		for _, match := range matches {
			kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			own += kibibytes << 10
		}
	}
	return own > limit
}
