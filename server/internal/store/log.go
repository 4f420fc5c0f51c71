package store

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/logfile"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// maxLogSyncs bounds the threads that wait for a slow disk when a whole farm finishes at once. Go allows 10,000.
const maxLogSyncs = 128

// Log is one attempt's output: bytes at an offset. It is safe for concurrent use.
type Log struct {
	store   *Store
	file    *logfile.File
	changed wake.Signal

	mu    sync.Mutex
	ended bool
}

// Log returns the log of a running attempt, which has only this one writer. Past limit, it keeps head and tail.
func (s *Store) Log(attempt *kilnv1.AttemptRef, limit int64) *Log {
	return &Log{store: s, file: logfile.Open(s.logPath(attempt), limit)}
}

// EndedLog returns the log of an attempt that has ended.
func (s *Store) EndedLog(attempt *kilnv1.AttemptRef) *Log {
	l := s.Log(attempt, 0)
	l.ended = true
	return l
}

// Size returns the offset of the log's end.
func (l *Log) Size() int64 { return l.file.Size() }

// Paths returns the files that hold the log.
func (l *Log) Paths() []string { return l.file.Paths() }

// Append skips the bytes that the log already holds, so sending them again is harmless.
func (l *Log) Append(chunk *kilnv1.LogChunk) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return fs.ErrClosed
	}
	defer l.changed.Notify()
	return l.file.Append(chunk.GetOffset(), chunk.GetData(), chunk.GetAfterGap())
}

// Sync puts the log on disk.
func (l *Log) Sync() error {
	paths := l.Paths()
	if len(paths) == 0 {
		return nil
	}
	l.store.logSyncs <- struct{}{}
	defer func() { <-l.store.logSyncs }()
	dir := filepath.Dir(paths[0])
	paths = append(paths, slices.Compact([]string{dir, filepath.Dir(paths[len(paths)-1])})...)
	if _, durable := l.store.durableDirs.Load(dir); durable {
		return disk.Sync(paths...)
	}
	err := disk.Sync(append(paths, filepath.Dir(dir), l.store.dir)...)
	if err == nil {
		l.store.durableDirs.Store(dir, true)
	}
	return err
}

// End refuses further bytes, and lets followers finish.
func (l *Log) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close() // Sync is what reports a failed write.
	l.ended = true
	l.changed.Notify()
}

func (l *Log) hasEnded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// Read passes the log to send in chunks, starting at offset. send may keep the chunks.
// With follow, it goes on until the log has ended.
func (l *Log) Read(ctx context.Context, offset int64, follow bool, chunkSize int64, send func(offset int64, data []byte) error) (err error) {
	for {
		changed, ended := l.changed.Next(), l.hasEnded()
		for size := l.Size(); offset < size && err == nil; {
			offset, err = l.sendChunk(offset, chunkSize, send)
		}
		if ended || !follow || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Log) sendChunk(offset, size int64, send func(offset int64, data []byte) error) (next int64, err error) {
	start, data, err := l.file.Read(offset, size)
	switch {
	case err != nil:
		return offset, err
	case len(data) == 0: // Its last piece is still empty.
		return l.Size(), nil
	case start > offset:
		// The marker ends where the log goes on, so that a reader which resumes after it needs no special case.
		marker := fmt.Appendf(nil, "\nkiln: %s are left out here, since the log is past its limit\n", humanize.IBytes(uint64(start-offset)))
		return start, send(start-int64(len(marker)), marker)
	}
	return start + int64(len(data)), send(start, data)
}

// Tail returns up to the last count bytes.
func (l *Log) Tail(count int64) ([]byte, error) {
	size := l.Size()
	return l.file.Range(max(0, size-count), size)
}
