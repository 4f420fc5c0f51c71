package blob

import "golang.org/x/sync/errgroup"

const minSyncBytes = 16 << 20

// flusher syncs a long stream's files while the rest arrives, so that little is left to wait for at its end.
type flusher struct {
	store   *Store
	running errgroup.Group
	paths   []string
	bytes   int64
}

func newFlusher(store *Store) *flusher {
	f := &flusher{store: store}
	f.running.SetLimit(1)
	return f
}

// add queues a file to be synced. It never waits: while one sync runs, files collect for the next.
func (f *flusher) add(path string, size int64) {
	f.paths, f.bytes = append(f.paths, path), f.bytes+size
	paths := f.paths
	if f.bytes >= minSyncBytes && f.running.TryGo(func() error { return f.store.sync(paths) }) {
		f.paths, f.bytes = nil, 0
	}
}

// wait waits for the running sync. Its error must not be dropped: the kernel reports a failed write to only one sync.
func (f *flusher) wait() error { return f.running.Wait() }
