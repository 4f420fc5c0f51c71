// Package snapshots keeps copies of the workspaces of failed attempts, and makes private copies of them for shells.
package snapshots

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/dircopy"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/disk"
)

// failuresKept is how many snapshots are kept for one key.
const failuresKept = 3

// ErrNoRoom says that a copy would take the disk below its floor.
var ErrNoRoom = errors.New("the node's disk has no room for a copy of the workspace")

// Store keeps snapshots of the workspaces of failed attempts. It is safe for concurrent use.
// A snapshot never changes, so snapshots share their common files through hard links.
type Store struct {
	pool *workspace.Pool
	// failed is the directory of the snapshots. scratch holds the copies that are being made, or that shells are using.
	failed, scratch string
	floor           int64
	// parking keeps a search from missing a workspace that is being moved aside for a shell.
	parking sync.Mutex
}

// OpenStore opens the snapshots in dataDir, which must be on the pool's file system. No copy leaves less than floor bytes free.
func OpenStore(pool *workspace.Pool, dataDir string, floor int64) (*Store, error) {
	dataDir, err := filepath.EvalSymlinks(dataDir)
	if err != nil {
		return nil, err
	}
	s := &Store{pool: pool, failed: dataDir + "/failed", scratch: dataDir + "/shells", floor: floor}
	return s, errors.Join(os.MkdirAll(s.failed, 0o700), disk.RemoveAll(s.scratch), os.Mkdir(s.scratch, 0o700))
}

// Keep takes a snapshot of a workspace that has a manifest, after its attempt has finished.
// The next build of the workspace has to wait for it, so it is meant to run while the user reads the error.
func (s *Store) Keep(ctx context.Context, w *workspace.Workspace) error {
	if err := w.Save(); err != nil {
		return err
	}
	left, dir := readManifest(w.Dir()), s.newScratch()
	if left.Attempt == "" {
		return nil
	}
	defer disk.RemoveAll(dir) //nolint:errcheck // The next start clears what stays.
	copied, moved := workspace.ContentDirs, []string(nil)
	if w.IsDiscarded() { // The next build would only remove them.
		copied, moved = moved, copied
	}
	var err error
	if left.CopiedAt, err = w.Now(); err != nil {
		return err
	}
	if err := s.copy(ctx, dircopy.Copier{Lenient: true, Link: s.linkerFor(w)}, w.Dir(), dir, copied); err != nil {
		return err
	}
	defer w.DropManifest() //nolint:errcheck // The next attempt drops it too.
	err = left.write(dir)
	for _, name := range moved {
		err = errors.Join(err, os.Rename(w.Private(name), dir+"/"+name), os.Mkdir(w.Private(name), 0o777))
	}
	if err != nil {
		return err
	}
	return os.Rename(dir, s.failed+"/"+w.Key()+"."+left.Attempt)
}

func (s *Store) newScratch() string { return s.scratch + "/" + rand.Text() }

// copy makes the directory to, with the named entries of from.
func (s *Store) copy(ctx context.Context, c dircopy.Copier, from, to string, names []string) error {
	room := int64(disk.Free(s.scratch)) - s.floor
	for _, name := range names {
		room -= disk.Usage(from + "/" + name)
		if room < 0 {
			return ErrNoRoom
		}
	}
	err := os.Mkdir(to, 0o700)
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.Copy(ctx, from+"/"+names[i], to+"/"+names[i])
	}
	return err
}

// linkerFor takes the files that have not changed since a workspace's last failure from the copy that was made then.
func (s *Store) linkerFor(w *workspace.Workspace) func(from, to string) bool {
	for _, kept := range s.of(w.Key()) {
		if last := readManifest(kept.Dir); last.Origin == w.Dir() {
			return (&linker{earlier: kept.Dir, manifest: last, realDirs: map[string]bool{}}).link
		}
	}
	return nil
}

// List returns the snapshots, the newest first.
func (s *Store) List() (all []workspace.Kept) {
	entries, _ := os.ReadDir(s.failed)
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry.Name(), ".")
		dir := s.failed + "/" + entry.Name()
		stat, _ := disk.Lstat(dir + "/" + workspace.ManifestFile)
		all = append(all, workspace.Kept{Key: key, Dir: dir, UsedAt: time.Unix(0, stat.Mtime)})
	}
	slices.SortFunc(all, func(a, b workspace.Kept) int { return b.UsedAt.Compare(a.UsedAt) })
	return all
}

func (s *Store) of(key string) []workspace.Kept {
	return slices.DeleteFunc(s.List(), func(kept workspace.Kept) bool { return kept.Key != key })
}

// Evict removes what List has named, unless it is being copied.
func (s *Store) Evict(kept workspace.Kept) (evicted bool, err error) {
	w := s.pool.TryHold(kept.Key, kept.Dir)
	if w == nil {
		return false, nil
	}
	defer s.pool.Drop(w)
	return true, errors.Join(w.DropManifest(), disk.RemoveAll(w.Dir()))
}

// Trim evicts all but the last few failures of a key.
func (s *Store) Trim(key string) (err error) {
	all := s.of(key)
	for _, kept := range all[min(len(all), failuresKept):] {
		_, evictErr := s.Evict(kept)
		err = errors.Join(err, evictErr)
	}
	return err
}
