package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// janitor keeps the data directory within its limits of age, size and free space. It removes only caches.
type janitor struct {
	*agent
	floor int64

	mu sync.Mutex
	// sizes remembers the size of each directory, so that one which has not been used is not measured again.
	sizes map[string]measured
}

type measured struct {
	usedAt time.Time
	bytes  int64
}

// evictable is a workspace, a user's ccache, an image, or what a build has installed.
type evictable struct {
	dir    string
	usedAt time.Time
	evict  func() (evicted bool, err error)
}

// run cleans up periodically, and more often while the node is waiting for disk space.
func (j *janitor) run(ctx context.Context) {
	const longestPause, pauseWhileFull = 10 * time.Minute, 2 * time.Second
	for due := time.Now(); ctx.Err() == nil; {
		if !time.Now().Before(due) {
			j.evictUnused(ctx, 0, true)
			due = time.Now().Add(min(longestPause, j.config.KeepFor/4, j.config.KeepFailed/4))
			j.judge()
		}
		diskProblem, changed := j.nodeStatus.current()
		pause := time.Until(due)
		if diskProblem != "" {
			pause = min(pause, pauseWhileFull)
		}
		select {
		case <-time.After(pause):
			if diskProblem != "" {
				j.judge()
			}
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (j *janitor) isFull() bool { return !j.hasRoom(0) }

func (j *janitor) hasRoom(bytes int64) bool {
	return int64(disk.Free(j.config.DataDir))-bytes >= j.floor
}

// makeRoom runs before and after each attempt. It returns why the node cannot accept jobs, or "".
func (j *janitor) makeRoom(ctx context.Context) string {
	if full := j.isFull(); full || j.config.KeepSize > 0 {
		j.evictUnused(ctx, 0, full)
	}
	return j.judge()
}

func (j *janitor) judge() (diskProblem string) {
	if j.isFull() {
		diskProblem = fmt.Sprintf("its disk is full: less than %s is free in %s", humanize.IBytes(uint64(j.floor)), j.config.DataDir)
	} else if err := resources.CheckFit(j.node.Disk); err != nil {
		diskProblem = err.Error()
	}
	if j.nodeStatus.set(diskProblem) && diskProblem != "" {
		j.log.Warn("taking no work until there is room", zap.String("reason", diskProblem))
	}
	return diskProblem
}

// evictUnused evicts the least recently used caches for as long as they are too old or take too much space.
// wanted is how many bytes are about to be written.
func (j *janitor) evictUnused(ctx context.Context, wanted int64, blobsToo bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isFull() {
		j.sweepBlobs(ctx)
	}
	candidates := j.candidates()
	total := j.measure(candidates)
	for _, c := range candidates {
		if time.Since(c.usedAt) < j.config.KeepFor && (j.config.KeepSize == 0 || total <= j.config.KeepSize) && j.hasRoom(wanted) || ctx.Err() != nil {
			break
		}
		if evicted, err := c.evict(); err != nil {
			j.log.Warn("cannot evict", zap.String("dir", c.dir), zap.Error(err))
		} else if evicted {
			j.log.Info("evicted", zap.String("dir", c.dir), zap.Time("last_used", c.usedAt))
			total -= j.sizes[c.dir].bytes
		}
	}
	if blobsToo {
		j.sweepBlobs(ctx)
	}
}

func (j *janitor) candidates() (all []evictable) {
	for _, kept := range j.workspaces.List() {
		all = append(all, evictable{kept.Dir, kept.UsedAt, func() (bool, error) {
			evicted, err := j.workspaces.Evict(kept)
			if evicted && !slices.Contains(j.workspaces.Keys(), kept.Key) {
				j.nodeStatus.evicted(kept.Key)
			}
			return evicted, err
		}})
	}
	for _, kept := range j.node.Ccaches.List() {
		all = append(all, evictable{kept.Dir, kept.UsedAt, func() (bool, error) { return j.node.Ccaches.Evict(kept) }})
	}
	for _, kept := range j.node.Images.List() {
		all = append(all, evictable{kept.Dir, kept.UsedAt, func() (bool, error) { return j.node.Images.Evict(kept) }})
	}
	all = append(all, j.failures()...)
	for _, kept := range j.node.Installs.List() {
		all = append(all, evictable{kept.Dir, kept.UsedAt, func() (bool, error) { return j.node.Installs.Evict(kept, j.busySince()) }})
	}
	slices.SortFunc(all, func(a, b evictable) int { return a.usedAt.Compare(b.usedAt) })
	return all
}

func (j *janitor) measure(candidates []evictable) (total int64) {
	if j.config.KeepSize == 0 {
		return 0
	}
	sizes := map[string]measured{}
	for _, c := range candidates {
		sizes[c.dir] = j.sizes[c.dir]
		if !sizes[c.dir].usedAt.Equal(c.usedAt) {
			sizes[c.dir] = measured{c.usedAt, disk.Usage(c.dir)}
		}
		total += sizes[c.dir].bytes
	}
	j.sizes = sizes
	return total
}

// sweepBlobs removes the blobs that no workspace or running attempt needs. A job that still misses a blob fetches its tree again.
func (j *janitor) sweepBlobs(ctx context.Context) {
	busySince := j.busySince()
	trees := j.forgetRecentTrees()
	j.blobs.EndLeases(time.Since(busySince))
	marks := j.node.Trees.NewMarks()
	var err error
	for _, root := range append(trees, j.workspaces.Trees()...) {
		if err == nil {
			err = marks.Add(root)
		}
	}
	if err == nil {
		_, err = j.blobs.Sweep(ctx, marks.Has)
	}
	if err != nil && ctx.Err() == nil {
		j.log.Warn("cannot remove unused blobs", zap.Error(err))
	}
}

// forgetRecentTrees clears the list of recent trees, and returns the trees that the current attempts use.
func (a *agent) forgetRecentTrees() (held []blob.Digest) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recentTrees = nil
	for _, attempt := range a.attempts {
		held = append(held, attempt.trees...)
	}
	return held
}

// busySince returns when the oldest of the current attempts arrived.
func (a *agent) busySince() time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	since := time.Now()
	for _, attempt := range a.attempts {
		if attempt.arrived.Before(since) {
			since = attempt.arrived
		}
	}
	return since
}
