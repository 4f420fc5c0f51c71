package resources

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/disk"
)

// Disk is the file system that jobs write to.
type Disk struct {
	Dir string
	// Floor is the free space that the agent needs before it accepts a job.
	Floor int64
}

// fullBelow is the free space at which the disk counts as full.
// It is not 0, since a writer may remove its file right after a write fails.
func (d Disk) fullBelow() int64 { return max(min(d.Floor/4, 512<<20), min(d.Floor/2, 4<<20), 64<<10) }

func diskFull(free int64) error {
	return &ShortageError{fmt.Sprintf("the node's disk is full: %s was free in the agent's data directory", humanize.IBytes(uint64(free)))}
}

// pauseAt returns how long the fastest writer would take to fill the given free space.
func pauseAt(free int64) time.Duration {
	const bytesPerMillisecond, longest = 8 << 20, 500 * time.Millisecond
	return min(longest, time.Millisecond*time.Duration(1+free/bytesPerMillisecond))
}

// diskTrend estimates the least free space that a disk has had between two checks, since a check can be late on a busy node.
type diskTrend struct {
	lowest, free int64
	at           time.Time
	// fallPerSecond is the rate at which free space fell between the last two checks.
	fallPerSecond float64
}

func (t *diskTrend) add(free int64, now time.Time) {
	if t.at.IsZero() {
		t.lowest, t.free, t.at = free, free, now
		return
	}
	seconds := max(now.Sub(t.at), pauseAt(t.free)).Seconds() // A burst just before an early look is no trend.
	t.lowest = min(t.lowest, free)
	if free > t.free { // Something was removed. Until then, the room may have kept falling.
		t.lowest = max(0, min(t.lowest, t.free-int64(t.fallPerSecond*seconds)))
	}
	t.free, t.at, t.fallPerSecond = free, now, float64(t.free-free)/seconds
}

// checkQuota tries to allocate some space, since a user's quota does not show in the free space.
func (d Disk) checkQuota() error {
	fd, err := unix.Open(d.Dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err == nil {
		// The amount must be small beside the limit, or a check of the free space would count it as a shortage.
		err = unix.Fallocate(fd, 0, 0, min(d.fullBelow()/16, 1<<20))
		_ = unix.Close(fd)
	}
	if disk.IsFull(err) {
		return &ShortageError{fmt.Sprintf("the node's disk is full: %v in the agent's data directory", err)}
	}
	return nil
}
