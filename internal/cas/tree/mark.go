package tree

import (
	"errors"
	"io/fs"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
)

// Marks is the set of blobs that some trees need, for garbage collection. Adding a tree visits only what is new in it.
type Marks struct {
	reader *Reader
	// walked has every marked blob. The value is true for a directory that was walked, since a file may hold the same bytes.
	walked map[blob.Digest]bool
	// Bytes is the size of the files so far, and about that of the directories.
	Bytes int64
	// Holes counts the directories that are lost or damaged. What lies below them is not marked.
	Holes int
}

// NewMarks returns an empty set.
func (r *Reader) NewMarks() *Marks { return &Marks{reader: r, walked: map[blob.Digest]bool{}} }

// Has reports whether one of the trees needs a blob.
func (m *Marks) Has(d blob.Digest) bool {
	_, marked := m.walked[d]
	return marked
}

// Add marks a tree.
func (m *Marks) Add(root blob.Digest) error {
	if root.IsZero() || m.walked[root] {
		return nil
	}
	m.walked[root] = true
	dir, err := m.reader.Dir(root)
	if errtype.Is[*blob.MismatchError](err) || errors.Is(err, fs.ErrNotExist) {
		m.Holes++
		return nil
	}
	const bytesPerEntry = 56
	m.Bytes += bytesPerEntry * int64(len(dir))
	for i := 0; i < len(dir) && err == nil; i++ {
		if e := dir[i]; e.Kind == Directory {
			err = m.Add(e.Digest)
		} else if e.Kind.IsFile() && !m.Has(e.Digest) {
			m.walked[e.Digest], m.Bytes = false, m.Bytes+e.Size
		}
	}
	return err
}
