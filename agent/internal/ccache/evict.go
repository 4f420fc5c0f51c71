package ccache

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

// Kept is a user's cache on disk.
type Kept struct {
	Dir    string
	UsedAt time.Time
}

// List returns all caches, those in use too.
func (c *Caches) List() (all []Kept) {
	entries, _ := os.ReadDir(c.dir + "/users")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, Kept{filepath.Join(c.dir, "users", entry.Name()), info.ModTime()})
		}
	}
	return all
}

// Evict removes a cache, unless it is in use.
func (c *Caches) Evict(kept Kept) (evicted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inUse[kept.Dir] > 0 {
		return false, nil
	}
	return true, errors.Join(disk.RemoveAll(kept.Dir), disk.RemoveAll(c.epochsOf(kept.Dir)))
}

// epochsOf returns the directory for a cache's epochs. It is outside the cache, where no job can write.
func (c *Caches) epochsOf(cache string) string {
	return filepath.Join(c.dir, "epochs", filepath.Base(cache))
}

// hold creates a cache if needed, and protects it from Evict until release is called.
func (c *Caches) hold(dir string) (release func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // At worst it is evicted early.
	c.inUse[dir]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inUse[dir]--
	}, nil
}
