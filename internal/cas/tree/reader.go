package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
)

const (
	// A directory of a million long names fits.
	maxDirBytes = 256 << 20
	// About 12 MiB of decoded entries.
	maxCachedEntries = 120_000
)

// Reader reads trees from blobs, and remembers recent directories. It is safe for concurrent use.
type Reader struct {
	blobs blob.Source
	// MaxEntries limits the entries of a directory, unless it is 0. It is checked before decoding, which takes ten times the
	// blob's size in memory.
	MaxEntries int64

	mu      sync.Mutex
	dirs    map[blob.Digest]Dir
	entries int
}

// NewReader returns a Reader of the trees in blobs.
func NewReader(blobs blob.Source) *Reader {
	return &Reader{blobs: blobs, dirs: map[blob.Digest]Dir{}}
}

// Dir returns a directory, which the caller must not change. The zero digest is an empty one.
func (r *Reader) Dir(d blob.Digest) (Dir, error) {
	r.mu.Lock()
	dir, cached := r.dirs[d]
	r.mu.Unlock()
	if cached || d.IsZero() {
		return dir, nil
	}
	dir, err := r.load(d)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remember(d, dir)
	return dir, nil
}

// remember caches a directory. It evicts others at random, so that a walk of a tree that is slightly too large still mostly
// hits the cache.
func (r *Reader) remember(d blob.Digest, dir Dir) {
	if _, cached := r.dirs[d]; cached {
		return
	}
	r.entries += len(dir) + 1
	for other, dropped := range r.dirs {
		if r.entries <= maxCachedEntries {
			break
		}
		delete(r.dirs, other)
		r.entries -= len(dropped) + 1
	}
	r.dirs[d] = dir
}

func (r *Reader) load(d blob.Digest) (Dir, error) {
	content, size, err := r.blobs.Open(d)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if size > maxDirBytes {
		return nil, fmt.Errorf("%w: it has %d bytes", ErrMalformed, size)
	}
	data := bytes.NewBuffer(make([]byte, 0, size))
	if got, _, err := blob.Hash(data, content); err != nil {
		return nil, err
	} else if got != d {
		return nil, &blob.MismatchError{Digest: d}
	}
	if r.MaxEntries > 0 && size > r.MaxEntries {
		if err := (Extent{Files: countEntries(data.Bytes(), r.MaxEntries+1)}).Check(Extent{Files: r.MaxEntries}); err != nil {
			return nil, err
		}
	}
	return Decode(data.Bytes())
}

// Lookup returns the entry at path, or the zero Entry. It follows no symlink.
func (r *Reader) Lookup(root blob.Digest, path string) (Entry, error) {
	entry := Entry{Kind: Directory, Digest: root}
	if path == "" {
		return entry, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		dir, err := r.children(entry)
		if err != nil {
			return Entry{}, err
		}
		entry = dir.Find(name)
	}
	return entry, nil
}

// children returns a directory's entries, and none for any other entry.
func (r *Reader) children(e Entry) (Dir, error) {
	if e.Kind != Directory {
		return nil, nil
	}
	return r.Dir(e.Digest)
}

// Walk visits each entry below root, a directory before its content. For a directory, visit may return fs.SkipDir.
func (r *Reader) Walk(root blob.Digest, visit func(path string, e Entry) error) error {
	return r.walk("", root, visit)
}

func (r *Reader) walk(parent string, d blob.Digest, visit func(string, Entry) error) error {
	dir, err := r.Dir(d)
	if err != nil {
		return err
	}
	for _, e := range dir {
		path := Join(parent, e.Name)
		err := visit(path, e)
		if err == nil && e.Kind == Directory {
			err = r.walk(path, e.Digest, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
