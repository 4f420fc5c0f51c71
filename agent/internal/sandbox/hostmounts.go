package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/kiln/kiln/internal/disk"
)

// mountTimeout is how long a file system has to answer before it counts as dead.
const mountTimeout = 3 * time.Second

// hostMounts knows which of the host's mounts are dead: stale, disconnected, or without an answer.
// bwrap fails or hangs on those, so a sandbox leaves them out. It is safe for concurrent use.
type hostMounts struct {
	mu sync.Mutex
	// asked has the checks that have not returned yet, by mount point. A check of a hung server may never return.
	asked map[string]*mountCheck
	dead  []string
}

type mountCheck struct {
	deadline time.Time
	answered chan struct{}
	isDead   bool
}

// listMounts lists the host's mounts, except the root and the kernel's own.
func listMounts() []*mountinfo.Info {
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return m.Mountpoint == "/" || withinAny(m.Mountpoint, "/proc", "/sys", "/dev"), false
	})
	return mounts
}

// mountsPropagate reports whether a new mount of the host can reach a namespace that is made now, as under systemd.
func mountsPropagate() bool {
	mounts, err := mountinfo.GetMounts(nil)
	return err != nil || slices.ContainsFunc(mounts, func(m *mountinfo.Info) bool { return m.Optional != "" })
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return disk.Within(path, dir) })
}

// check asks each mount whether it is alive, and returns them all.
func (h *hostMounts) check() []*mountinfo.Info {
	mounts, questions := listMounts(), map[string]*mountCheck{}
	for _, m := range mounts {
		questions[m.Mountpoint] = h.ask(m.Mountpoint)
	}
	var dead []string
	for _, point := range slices.Sorted(maps.Keys(questions)) {
		if questions[point].await() && !withinAny(point, dead...) {
			dead = append(dead, point)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dead = dead
	return mounts
}

func (h *hostMounts) ask(point string) *mountCheck {
	h.mu.Lock()
	defer h.mu.Unlock()
	if open := h.asked[point]; open != nil {
		return open
	}
	q := &mountCheck{deadline: time.Now().Add(mountTimeout), answered: make(chan struct{})}
	h.asked[point] = q
	go func() {
		_, err := os.Lstat(point)
		q.isDead = err != nil && !errors.Is(err, fs.ErrPermission) && !disk.IsAbsent(err)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.asked, point)
		close(q.answered)
	}()
	return q
}

func (q *mountCheck) await() (isDead bool) {
	select {
	case <-q.answered:
	case <-time.After(time.Until(q.deadline)):
	}
	select {
	case <-q.answered:
		return q.isDead
	default:
		return true
	}
}

// lastDead returns the dead mounts that the last check found.
func (h *hostMounts) lastDead() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dead
}

// DeadMountOf checks the host's mounts, and returns the first dead one in which one of the paths lies, with that path.
func (s *Sandbox) DeadMountOf(paths []string) (point, path string) {
	s.hostMounts.check()
	for _, point := range s.hostMounts.lastDead() {
		if i := slices.IndexFunc(paths, func(path string) bool { return disk.Within(path, point) }); i >= 0 {
			return point, paths[i]
		}
	}
	return "", ""
}

// MissingMount is a mount of the host that a process could not use.
type MissingMount struct {
	Point string
	// IsDead is false for a mount that an automounter made too late for the process.
	IsDead bool
}

// automountedSince returns the mount points that an automounter has added.
func automountedSince(before, now []*mountinfo.Info) (points []string) {
	var automounters []string
	known := map[int]bool{}
	for _, m := range before {
		known[m.ID] = true
		if m.FSType == "autofs" {
			automounters = append(automounters, m.Mountpoint)
		}
	}
	for _, m := range now {
		if !known[m.ID] && withinAny(m.Mountpoint, automounters...) {
			points = append(points, m.Mountpoint)
		}
	}
	return points
}

// missingMounts returns the mounts that a child which has ended could not use.
func (s *Sandbox) missingMounts(c *child) (missing []MissingMount) {
	if !s.Enabled() {
		return nil
	}
	for _, point := range c.view.dead {
		if c.view.top(point).layer == deadLayer {
			missing = append(missing, MissingMount{point, true})
		}
	}
	if s.landlock.guardsWrites() { // The child has seen new mounts.
		return missing
	}
	for _, point := range automountedSince(c.mountsAtStart, listMounts()) {
		if c.view.showsHost(point) && !c.view.files.IsImage() {
			missing = append(missing, MissingMount{point, false})
		}
	}
	return missing
}
