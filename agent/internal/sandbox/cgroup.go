package sandbox

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupMount = "/sys/fs/cgroup"

var unifiedCgroup = regexp.MustCompile(`(?m)^0::(/.+)$`)

// ownCgroup returns "" where the agent has none of version 2.
func ownCgroup() string {
	if match := unifiedCgroup.FindSubmatch(procFile(os.Getpid(), "cgroup")); match != nil {
		return cgroupMount + string(match[1])
	}
	return ""
}

// HandOverCgroup gives a cgroup that was delegated to root to the user that the agent is about to become.
func HandOverCgroup(uid, gid int) {
	if dir := ownCgroup(); isDelegated(dir) {
		for _, name := range []string{".", "cgroup.procs", "cgroup.subtree_control"} {
			_ = os.Chown(dir+"/"+name, uid, gid) // Without it, steps' memory is watched instead.
		}
	}
}

// claimCgroup returns the cgroup that was delegated to the agent, ready for a child with a memory cap for each step; or "".
func claimCgroup() string {
	dir, self := ownCgroup(), strconv.Itoa(os.Getpid())
	words := func(file string) []string {
		text, _ := os.ReadFile(dir + "/" + file)
		return strings.Fields(string(text))
	}
	if !isDelegated(dir) || !slices.Contains(words("cgroup.controllers"), "memory") || !slices.Equal(words("cgroup.procs"), []string{self}) {
		return ""
	}
	// A cgroup that shares memory out can hold no process itself.
	if os.MkdirAll(dir+"/agent", 0o755) != nil || setCgroup(dir+"/agent", "cgroup.procs", self) != nil || setCgroup(dir, "cgroup.subtree_control", "+memory") != nil {
		return ""
	}
	return dir
}

// isDelegated takes systemd's mark for root, who owns every cgroup.
func isDelegated(dir string) bool {
	var st unix.Stat_t
	_, unmarked := unix.Getxattr(dir, "user.delegate", nil)
	return unix.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid() && (st.Uid != 0 || unmarked == nil)
}

func setCgroup(dir, file, value string) error { return os.WriteFile(dir+"/"+file, []byte(value), 0) }

// cgroup caps the memory of one step.
type cgroup struct{ *os.File }

func newCgroup(parent string, limit int64) (*cgroup, error) {
	dir, err := os.MkdirTemp(parent, "step")
	if err != nil {
		return nil, fmt.Errorf("capping the step's memory: %w", err)
	}
	_ = setCgroup(dir, "memory.swap.max", "0") // A kernel with no swap accounting lacks it.
	file, err := os.Open(dir)
	// All die together: make must not go on without a compiler that was killed.
	if err = errors.Join(err, setCgroup(dir, "memory.max", strconv.FormatInt(limit, 10)), setCgroup(dir, "memory.oom.group", "1")); err != nil {
		return nil, errors.Join(fmt.Errorf("capping the step's memory: %w", err), file.Close(), os.Remove(dir))
	}
	return &cgroup{file}, nil
}

var hitItsCap = regexp.MustCompile(`(?ms)^oom [1-9].*^oom_kill [1-9]`)

// wasExceeded is false where the node, and not the step, ran out of memory.
func (g *cgroup) wasExceeded() bool {
	if g == nil {
		return false
	}
	events, _ := os.ReadFile(g.Name() + "/memory.events")
	return hitItsCap.Match(events)
}

// remove waits for the last process to be gone, which a change to cgroup.events announces.
func (g *cgroup) remove() {
	if g == nil {
		return
	}
	defer g.Close()
	events, err := os.Open(g.Name() + "/cgroup.events")
	if err != nil {
		return
	}
	defer events.Close()
	const patienceMs = 2000
	_, _ = events.Read(make([]byte, 256))
	if errors.Is(os.Remove(g.Name()), unix.EBUSY) {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events.Fd()), Events: unix.POLLPRI}}, patienceMs)
		_ = os.Remove(g.Name())
	}
}
