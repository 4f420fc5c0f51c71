package workspace

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// install is what is known of the stage's content.
type install struct {
	// Listing is zero unless an install has passed.
	Listing blob.Digest
	Digest  blob.Digest
	Notes   []byte
}

// Staged is a workspace's DESTDIR.
type Staged struct {
	dirs    Dirs
	install *install
}

// Clear empties it for an install.
func (s Staged) Clear() error {
	*s.install = install{}
	return empty(s.dirs.Stage())
}

// Seal follows an install that has passed.
func (s Staged) Seal() { s.install.Listing = s.list() }

// list digests the names, sizes, modes and times of what it holds.
func (s Staged) list() blob.Digest {
	hash, top := sha256.New(), s.dirs.Stage()
	_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error { // Collecting them reports what cannot be read.
		stat, _ := disk.Lstat(path)
		if !stat.IsRegular() {
			stat.Size = 0
		}
		fmt.Fprintln(hash, path[len(top):], stat.Mode, stat.Size, stat.Mtime)
		return nil
	})
	return blob.Digest(hash.Sum(nil))
}

// IsIntact reports whether it holds just what the last install left.
func (s Staged) IsIntact() bool {
	if s.install.Listing.IsZero() || s.install.Listing != s.list() {
		*s.install = install{}
	}
	return !s.install.Listing.IsZero()
}

// Digest returns what SetDigest was given for its present content, or zero.
func (s Staged) Digest() blob.Digest { return s.install.Digest }

// SetDigest saves a reused install from being read again.
func (s Staged) SetDigest(d blob.Digest) { s.install.Digest = d }

// Notes returns what SetNotes was given for its present content.
func (s Staged) Notes() []byte { return s.install.Notes }

// SetNotes keeps what the job has learnt of the installed files.
func (s Staged) SetNotes(notes []byte) { s.install.Notes = notes }
