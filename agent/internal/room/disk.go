package room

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
	// Floor is the room that the agent wants before it takes a job.
	Floor int64
}

// fullBelow is the room at which the disk counts as full. It is not 0, since a writer may remove its file right after it has failed.
func (d Disk) fullBelow() int64 { return max(min(d.Floor/4, 512<<20), min(d.Floor/2, 4<<20), 64<<10) }

func diskFull(free int64) error {
	return &ShortageError{fmt.Sprintf("the node's disk is full: %s was free in the agent's data directory", humanize.IBytes(uint64(free)))}
}

// pauseAt is how long the fastest of writers takes to use up so much room.
func pauseAt(free int64) time.Duration {
	const bytesPerMillisecond, longest = 8 << 20, 500 * time.Millisecond
	return min(longest, time.Millisecond*time.Duration(1+free/bytesPerMillisecond))
}

// diskTrend finds the least room that a disk may have had, also between two looks: on a busy node, a look can come late.
type diskTrend struct {
	lowest, free int64
	at           time.Time
	// fallPerSecond is that between the last two looks.
	fallPerSecond float64
}

func (t *diskTrend) add(free int64, now time.Time) {
	if t.at.IsZero() {
		t.lowest, t.free, t.at = free, free, now
		return
	}
	seconds := max(now.Sub(t.at), pauseAt(t.free)).Seconds() // A burst just before an early look is no trend.
	if t.lowest = min(t.lowest, free); free > t.free {       // Something was removed. Until then, the room may have kept falling.
		t.lowest = max(0, min(t.lowest, t.free-int64(t.fallPerSecond*seconds)))
	}
	t.free, t.at, t.fallPerSecond = free, now, float64(t.free-free)/seconds
}

// checkQuota asks for some room, since a user's quota does not show in the free space.
func (d Disk) checkQuota() error {
	fd, err := unix.Open(d.Dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.Fallocate(fd, 0, 0, min(d.fullBelow(), 1<<20))
		_ = unix.Close(fd)
	}
	if disk.IsFull(err) {
		return &ShortageError{fmt.Sprintf("the node's disk is full: %v in the agent's data directory", err)}
	}
	return nil
}
