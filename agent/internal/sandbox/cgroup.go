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

// ownCgroup returns the agent's version 2 cgroup, or "" if it has none.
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

// claimCgroup prepares the cgroup that was delegated to the agent, so that each step can have a child with a memory cap.
// It returns "" if there is none.
func claimCgroup() string {
	dir, self := ownCgroup(), strconv.Itoa(os.Getpid())
	words := func(file string) []string {
		text, _ := os.ReadFile(dir + "/" + file)
		return strings.Fields(string(text))
	}
	if !isDelegated(dir) || !slices.Contains(words("cgroup.controllers"), "memory") || !slices.Equal(words("cgroup.procs"), []string{self}) {
		return ""
	}
	// A cgroup that enables the memory controller for its children cannot hold a process itself.
	if os.MkdirAll(dir+"/agent", 0o755) != nil || setCgroup(dir+"/agent", "cgroup.procs", self) != nil || setCgroup(dir, "cgroup.subtree_control", "+memory") != nil {
		return ""
	}
	return dir
}

// isDelegated reports whether a cgroup is the agent's to manage. Root owns every cgroup, so for root it looks for systemd's mark.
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
	// Kill all processes together: make must not continue after a compiler was killed.
	if err = errors.Join(err, setCgroup(dir, "memory.max", strconv.FormatInt(limit, 10)), setCgroup(dir, "memory.oom.group", "1")); err != nil {
		return nil, errors.Join(fmt.Errorf("capping the step's memory: %w", err), file.Close(), os.Remove(dir))
	}
	return &cgroup{file}, nil
}

var hitItsCap = regexp.MustCompile(`(?ms)^oom [1-9].*^oom_kill [1-9]`)

// wasExceeded reports whether the step reached its own cap. It is false if the whole node ran out of memory.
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
