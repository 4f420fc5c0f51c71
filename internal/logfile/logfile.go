// Package logfile stores a log on disk, addressed by byte offset. Of a log that outgrows its limit, only the start and the end
// are kept.
//
// The first half of the limit, the head, is one file. The log continues in a directory of pieces that are named by their
// offsets, so that the oldest pieces can be dropped. No byte is ever renumbered or moved.
package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// ErrGap is returned for bytes whose offset is past the end of the log.
var ErrGap = errors.New("the log has a gap")

// tailPieces is the number of pieces that are kept after the head. Together they take half of the limit.
const tailPieces = 8

// File is a log on disk. It is safe for concurrent use.
type File struct {
	path  string
	limit int64

	mu sync.Mutex
	// pieces starts with the head, which may be empty.
	pieces []piece
	// last is the last piece, open from the first Append until Close.
	last *os.File
}

type piece struct{ start, size int64 }

func (p piece) end() int64 { return p.start + p.size }

// Open opens the log at path, and creates no file until the first Append. A limit of 0 means no limit.
func Open(path string, limit int64) *File {
	f := &File{path: path, limit: max(cmp.Or(limit, math.MaxInt64), 2*tailPieces), pieces: []piece{{}}}
	info, err := os.Stat(path)
	if err != nil {
		return f
	}
	f.pieces[0].size = info.Size()
	entries, _ := os.ReadDir(f.tailDir()) // Few logs have one.
	for _, entry := range entries {
		start, nameErr := strconv.ParseInt(entry.Name(), 10, 64)
		if info, err := entry.Info(); err == nil && nameErr == nil && start >= f.size() {
			f.pieces = append(f.pieces, piece{start, info.Size()})
		}
	}
	return f
}

func (f *File) tailDir() string { return f.path + ".tail" }

func (f *File) pathOf(p piece) string {
	if p.start == 0 {
		return f.path
	}
	return fmt.Sprintf("%s/%019d", f.tailDir(), p.start)
}

// Size returns the offset of the log's end.
func (f *File) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size()
}

func (f *File) size() int64 { return f.pieces[len(f.pieces)-1].end() }

// Append skips the bytes that the log already holds, so sending them again is harmless.
// afterGap says that the writer has dropped what comes between the head and offset.
func (f *File) Append(offset int64, data []byte, afterGap bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if offset < 0 || offset > f.size() && (!afterGap || f.size() == 0) {
		return fmt.Errorf("%w: it ends at %d, and the next bytes are for %d", ErrGap, f.size(), offset)
	}
	if offset > f.size() {
		if err := f.startPiece(offset, 0); err != nil {
			return err
		}
	}
	for data = data[min(int64(len(data)), f.size()-offset):]; len(data) > 0; {
		n, err := f.write(data)
		data = data[n:]
		if err != nil {
			return err
		}
	}
	return nil
}

// write appends as much of data as fits into the last piece.
func (f *File) write(data []byte) (n int, err error) {
	last, capacity := &f.pieces[len(f.pieces)-1], f.limit/2
	if last.start > 0 {
		capacity /= tailPieces
	}
	if last.size >= capacity {
		return 0, f.startPiece(last.end(), tailPieces-1)
	}
	if f.last == nil {
		if err := os.MkdirAll(filepath.Dir(f.pathOf(*last)), 0o700); err != nil {
			return 0, err
		}
		if f.last, err = os.OpenFile(f.pathOf(*last), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return 0, err
		}
	}
	n, err = f.last.WriteAt(data[:min(int64(len(data)), capacity-last.size)], last.size)
	last.size += int64(n)
	return n, err
}

// startPiece begins a new piece at start. It drops all but the newest keep pieces of the tail.
func (f *File) startPiece(start int64, keep int) error {
	// A piece is on disk before the next exists, so that a power cut leaves no hole.
	if err := errors.Join(f.syncLast(), f.closeLast()); err != nil {
		return err
	}
	for len(f.pieces) > 1+keep {
		if err := os.Remove(f.pathOf(f.pieces[1])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f.pieces = slices.Delete(f.pieces, 1, 2)
	}
	f.pieces = append(f.pieces, piece{start: start})
	return nil
}

func (f *File) syncLast() error {
	if f.last == nil {
		return nil
	}
	return f.last.Sync()
}

func (f *File) closeLast() error {
	if f.last == nil {
		return nil
	}
	defer func() { f.last = nil }()
	return f.last.Close()
}

// Close frees the open file. The log can still be read.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closeLast()
}

// Paths returns the files that hold the log, the head first.
func (f *File) Paths() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var paths []string
	for _, p := range f.pieces {
		if p.size > 0 {
			paths = append(paths, f.pathOf(p))
		}
	}
	return paths
}

// Remove deletes the log.
func (f *File) Remove() error {
	return errors.Join(f.Close(), os.RemoveAll(f.tailDir()), os.RemoveAll(f.path))
}
