package workspace

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// auditFile holds the audit's report on the staged install.
const auditFile = "audit.json"

// install is what is known of the stage's content.
type install struct {
	// Listing is zero unless an install has passed.
	Listing blob.Digest
	Digest  blob.Digest
	// HasAudit is true if auditFile describes this content.
	HasAudit bool
}

// Staged is a workspace's DESTDIR.
type Staged struct {
	dirs    Dirs
	install *install
}

// Clear empties the stage for a new install.
func (s Staged) Clear() error {
	*s.install = install{}
	return empty(s.dirs.Stage())
}

// Seal records the stage's content after an install has passed.
func (s Staged) Seal() { s.install.Listing = s.list() }

// list digests the names, sizes, modes and times of the stage's files.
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

// IsIntact reports whether the stage holds exactly what the last install left.
func (s Staged) IsIntact() bool {
	if s.install.Listing.IsZero() || s.install.Listing != s.list() {
		*s.install = install{}
	}
	return !s.install.Listing.IsZero()
}

// Digest returns the digest that SetDigest saved for the stage's present content, or zero.
func (s Staged) Digest() blob.Digest { return s.install.Digest }

// SetDigest saves the digest of the installed tree, so that a reused install need not be read again.
func (s Staged) SetDigest(d blob.Digest) { s.install.Digest = d }

// Audit returns the report that SetAudit saved for the stage's present content, or nil.
func (s Staged) Audit() []byte {
	if !s.install.HasAudit {
		return nil
	}
	report, _ := os.ReadFile(s.dirs.Private(auditFile)) // Without it, the audit only runs again.
	return report
}

// SetAudit saves the audit's report, so that a reused install need not be audited again.
func (s Staged) SetAudit(report []byte) {
	path := s.dirs.Private(auditFile)
	_ = os.Remove(path) // ext4 flushes a file that is written over.
	s.install.HasAudit = os.WriteFile(path, report, 0o600) == nil
}
