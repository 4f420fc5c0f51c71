package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kiln/kiln/internal/blob"
	"github.com/kiln/kiln/internal/disk"
)

// install is what is known of the stage's content.
type install struct {
	// EndedAt is zero unless an install has passed.
	EndedAt int64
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
func (s Staged) Seal() (err error) {
	s.install.EndedAt, err = tick(s.dirs.Dir())
	return err
}

var errTouched = errors.New("a later step has changed the stage")

// IsIntact reports whether it holds just what the last install left.
func (s Staged) IsIntact() bool {
	if filepath.WalkDir(s.dirs.Stage(), func(path string, _ fs.DirEntry, err error) error {
		if stat, statErr := disk.Lstat(path); err != nil || statErr != nil || stat.Ctime >= s.install.EndedAt {
			return errTouched
		}
		return nil
	}) != nil {
		*s.install = install{}
	}
	return s.install.EndedAt != 0
}

// Digest returns what SetDigest was given for its present content, or zero.
func (s Staged) Digest() blob.Digest { return s.install.Digest }

// SetDigest saves a reused install from being read again.
func (s Staged) SetDigest(d blob.Digest) { s.install.Digest = d }

// Notes returns what SetNotes was given for its present content.
func (s Staged) Notes() []byte { return s.install.Notes }

// SetNotes keeps what the job has learnt of the installed files.
func (s Staged) SetNotes(notes []byte) { s.install.Notes = notes }
