// Package resources notices when a node runs out of what its jobs share: disk, processes and memory.
//
// The result of a step that meets such a shortage cannot be trusted: configure takes a failed write or fork for a
// "no". kiln cannot see those failures, so it watches the node while the step runs.
package resources

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

// ShortageError says what the node has run out of.
type ShortageError struct{ reason string }

func (e *ShortageError) Error() string { return e.reason }

// Watcher follows a node while one job runs. It is safe for concurrent use.
type Watcher struct {
	Disk Disk

	mu    sync.Mutex
	trend diskTrend
}

// Run watches the node until ctx ends, or until it finds a shortage, which it passes to found.
func (w *Watcher) Run(ctx context.Context, found func(error)) {
	taskLooks, quotaLooks := time.Tick(LongestTaskPause), time.Tick(2*time.Second)
	diskLook := time.NewTimer(0)
	for {
		var err error
		select {
		case <-diskLook.C:
			var next time.Duration
			next, err = w.checkDisk()
			diskLook.Reset(next)
		case <-quotaLooks:
			err = w.Disk.checkQuota()
		case <-taskLooks:
			err = checkTasks()
		case <-ctx.Done():
			return
		}
		if err != nil {
			found(err)
			return
		}
	}
}

// Check checks for a shortage now, for example at the end of a step.
func (w *Watcher) Check() error {
	_, err := w.checkDisk()
	return cmp.Or(err, w.Disk.checkQuota(), checkTasks())
}

// CheckFit returns an error if a job that started now would soon meet a shortage.
func CheckFit(disk Disk) error {
	return cmp.Or(disk.checkQuota(), checkLimits(taskLimits(), AllTasks(), reserveForNewJobs))
}

// checkDisk checks the free space, and returns when the next check is due.
func (w *Watcher) checkDisk() (next time.Duration, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	free := int64(disk.Free(w.Disk.Dir))
	if w.trend.add(free, time.Now()); w.trend.lowest <= w.Disk.fullBelow() {
		return 0, diskFull(w.trend.lowest)
	}
	return pauseAt(free), nil
}
