package resources

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// taskLimit is one of the kernel's limits on tasks, which are processes and threads together.
type taskLimit struct {
	name string
	most int
	used func() int
}

// A reserve is the part of a limit that must stay free: 16 stands for a sixteenth.
type reserve int

const (
	// reserveForAgent lets the agent start threads when its jobs no longer can.
	reserveForAgent   reserve = 16
	reserveForNewJobs reserve = 8
)

func (l taskLimit) less(r reserve) int { return l.most - l.most/int(r) }

// taskLimits returns the limits that apply to the agent, the user's own first.
var taskLimits = sync.OnceValue(func() []taskLimit {
	var user unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &user)
	user.Cur = user.Max
	_ = unix.Setrlimit(unix.RLIMIT_NPROC, &user)
	if os.Getuid() == 0 { // The limit does not hold for root.
		user.Max = math.MaxInt32
	}
	return append([]taskLimit{
		{"the agent's ulimit -u", int(min(user.Max, math.MaxInt32)), tasksOfUser},
		{"kernel.pid_max", numberIn("/proc/sys/kernel/pid_max", math.MaxInt32), AllTasks},
		{"kernel.threads-max", numberIn("/proc/sys/kernel/threads-max", math.MaxInt32), AllTasks},
	}, cgroupLimits()...)
})

// cgroupLimits returns the task limits of the agent's cgroup and of those above it, such as systemd's TasksMax.
func cgroupLimits() (limits []taskLimit) {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID:CONTROLLER:PATH, with no controller in version 2.
		if len(fields) < 3 || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		top := filepath.Join("/sys/fs/cgroup", fields[1])
		for dir := filepath.Join(top, fields[2]); strings.HasPrefix(dir, top); dir = filepath.Dir(dir) {
			if most, current := numberIn(dir+"/pids.max", 0), dir+"/pids.current"; most > 0 {
				limits = append(limits, taskLimit{dir + "/pids.max", most, func() int { return numberIn(current, 0) }})
			}
		}
	}
	return limits
}

func numberIn(file string, otherwise int) int {
	text, _ := os.ReadFile(file)
	if number, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return number
	}
	return otherwise
}

// AllTasks counts the tasks of the whole machine.
func AllTasks() (count int) {
	text, _ := os.ReadFile("/proc/loadavg") // LOAD LOAD LOAD RUNNING/ALL LAST-PID
	_, rest, _ := strings.Cut(string(text), "/")
	_, _ = fmt.Sscan(rest, &count)
	return count
}

func tasksOfUser() (count int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		var st unix.Stat_t
		if name := entry.Name(); name[0] <= '9' && unix.Stat("/proc/"+name+"/task", &st) == nil && int(st.Uid) == os.Getuid() {
			count += int(st.Nlink) - 2 // A directory has two links, and one for each directory in it.
		}
	}
	return count
}

// checkTasks returns an error if a fork may fail.
func checkTasks() error { return checkLimits(taskLimits(), AllTasks(), reserveForAgent) }

// checkLimits counts the tasks under a limit only if the whole machine has enough tasks to reach it.
func checkLimits(limits []taskLimit, all int, r reserve) error {
	for _, limit := range limits {
		if all >= limit.less(r) && limit.used() >= limit.less(r) {
			return &ShortageError{fmt.Sprintf("the node has run out of processes: %s is %d", limit.name, limit.most)}
		}
	}
	return nil
}

// LongestTaskPause is the time between two counts while there is plenty of room.
const LongestTaskPause = 200 * time.Millisecond

// TaskPause is how long a program takes to start the given number of threads, which is the fastest way to create tasks.
func TaskPause(tasks int) time.Duration {
	const perThread = 15 * time.Microsecond
	return min(LongestTaskPause, max(time.Millisecond, time.Duration(tasks)*perThread))
}

// SharedTaskLimit is the RLIMIT_NPROC for a job whose tasks the kernel counts together with the agent's. Reaching it is a shortage.
func SharedTaskLimit() int { return taskLimits()[0].less(reserveForAgent) }

// TaskShare returns how many tasks each of a node's jobs may have, so that none can take another's.
func TaskShare(slots, cores int) int {
	const least, perCore = 4096, 512
	share := max(least, perCore*cores)
	for _, limit := range taskLimits() {
		// A job can exceed its cap by a third before it is stopped, and a quarter of the limit is left for everything else.
		share = min(share, limit.most/16*9/slots)
	}
	return share
}
