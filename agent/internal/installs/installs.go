// Package installs keeps what other builds have installed, for the jobs that use it.
package installs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/relocate"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Cache keeps a directory for each installed tree and user. The directories never change. It is safe for concurrent use.
type Cache struct {
	dir   string
	trees *tree.Reader
	mu    sync.Mutex
}

const scratchPrefix = "scratch"

// Open opens the cache in dir, and removes what a crash has left there.
func Open(dir string, trees *tree.Reader) (*Cache, error) {
	err := os.MkdirAll(dir, 0o700)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return &Cache{dir: dir, trees: trees}, err
}

// Request asks for one installed tree.
type Request struct {
	Owner string
	Use   *kilnv1.Use
	// InPlace rewrites the tree's paths for the directory that it is in, because it cannot be mounted at its prefix.
	InPlace bool
}

// Provide returns a tree's directory. If the tree is not cached, Provide first calls fetch to get its blobs.
func (s *Cache) Provide(request Request, fetch func() error) (string, error) {
	root, err := blob.Parse(request.Use.GetInstalledTree())
	if err != nil {
		return "", err
	}
	dir := filepath.Join(s.dir, blob.Sum(fmt.Append(nil, request.Owner, root, request.InPlace)).String()[:24])
	if s.touch(dir) {
		return dir, nil
	} else if err := fetch(); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(s.dir, scratchPrefix)
	if err != nil {
		return "", err
	}
	defer disk.RemoveAll(scratch) //nolint:errcheck // The next start clears what stays.
	draft := scratch + "/tree"
	err = s.trees.Write(draft, tree.Entry{Kind: tree.Directory, Digest: root})
	if err == nil && request.InPlace {
		err = relocate.Tree(draft, request.Use.GetPrefix(), dir)
	}
	if err == nil {
		err = backdate(draft)
	}
	if err == nil {
		err = os.Rename(draft, dir)
	}
	if s.touch(dir) { // Another job may have been quicker.
		return dir, nil
	}
	return "", err
}

// backdate gives all files one old time. Otherwise make would take each header of a new install for a changed one.
func backdate(dir string) error {
	longAgo := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Chtimes(path, time.Time{}, longAgo)
	})
}

func (s *Cache) touch(dir string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.Chtimes(dir, time.Now(), time.Now()) == nil
}

// Kept is a tree in the cache.
type Kept struct {
	Dir    string
	UsedAt time.Time
}

// List returns all cached trees.
func (s *Cache) List() (all []Kept) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), scratchPrefix) {
			all = append(all, Kept{filepath.Join(s.dir, entry.Name()), info.ModTime()})
		}
	}
	return all
}

// Evict removes a tree, unless a job has asked for it since busySince, and so may be reading it.
func (s *Cache) Evict(kept Kept, busySince time.Time) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if info, err := os.Stat(kept.Dir); err != nil || !info.ModTime().Before(busySince) {
		return false, err
	}
	doomed := filepath.Join(s.dir, scratchPrefix+filepath.Base(kept.Dir))
	if err := os.Rename(kept.Dir, doomed); err != nil {
		return false, err
	}
	return true, disk.RemoveAll(doomed)
}
