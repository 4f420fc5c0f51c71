package blob

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"
)

// leases protect blobs from Sweep between the moment a caller learns that they exist and the moment a record refers to them.
type leases struct {
	mu sync.Mutex
	// renewedAt has the time of each lease in Unix milliseconds, keyed by the digest's first bytes. A collision only keeps a blob
	// longer.
	renewedAt map[[8]byte]int64
	// uploads has the start of each Receive that is under way.
	uploads map[*time.Time]bool
}

func (l *leases) renew(d Digest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewedAt[[8]byte(d[:])] = time.Now().UnixMilli()
}

func (l *leases) has(d Digest) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewedAt[[8]byte(d[:])] != 0
}

// KeepLeases keeps leases from expiring until end is called. During an upload, the sender relies on the blobs that it was told are present.
func (s *Store) KeepLeases() (end func()) {
	l, start := &s.leases, new(time.Now())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uploads[start] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.uploads, start)
	}
}

// EndLeases ends the leases that have not been renewed for term. Size, Missing and Receive renew a blob's lease.
func (s *Store) EndLeases(term time.Duration) {
	l, now := &s.leases, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for start := range l.uploads {
		if start.Before(now) {
			now = *start
		}
	}
	horizon := now.Add(-term).UnixMilli()
	maps.DeleteFunc(l.renewedAt, func(_ [8]byte, at int64) bool { return at < horizon })
	l.renewedAt = maps.Collect(maps.All(l.renewedAt)) // A map never shrinks.
}

// Each visits every blob.
func (s *Store) Each(ctx context.Context, visit func(d Digest, size int64) error) error {
	for first := range 256 {
		prefix := hex.EncodeToString([]byte{byte(first)})
		entries, err := os.ReadDir(s.dir + "/" + prefix)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			name, _ := hex.DecodeString(prefix + entry.Name())
			if info, err := entry.Info(); err == nil && len(name) == len(Digest{}) {
				if err := errors.Join(context.Cause(ctx), visit(Digest(name), info.Size())); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Tally counts blobs.
type Tally struct{ Count, Bytes int64 }

// Sweep removes the blobs that are neither needed nor leased.
func (s *Store) Sweep(ctx context.Context, needed func(Digest) bool) (removed Tally, err error) {
	err = s.Each(ctx, func(d Digest, size int64) error {
		if needed(d) {
			return nil
		}
		s.publishing.Lock()
		defer s.publishing.Unlock()
		if s.leases.has(d) {
			return nil
		}
		removed = Tally{removed.Count + 1, removed.Bytes + size}
		if err := s.Remove(d); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return removed, err
}
