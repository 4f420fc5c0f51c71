package workspace

import (
	"bytes"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// Kept is a workspace on disk.
type Kept struct {
	Key, Dir string
	UsedAt   time.Time
}

// List returns all workspaces, those in use too.
func (p *Pool) List() []Kept {
	entries, _ := os.ReadDir(p.dir)
	var all []Kept
	for _, entry := range entries {
		if key, _, found := strings.Cut(entry.Name(), "."); found && entry.IsDir() {
			dir := filepath.Join(p.dir, entry.Name())
			stat, _ := disk.Lstat(dir) // Each attempt takes the state out, and puts it back.
			all = append(all, Kept{key, dir, time.Unix(0, stat.Mtime)})
		}
	}
	return all
}

// Evict removes a workspace, unless it is in use. With a key's last workspace it also removes the key's memos.
func (p *Pool) Evict(kept Kept) (evicted bool, err error) {
	w := p.TryHold(kept.Key, kept.Dir)
	if w == nil {
		return false, nil
	}
	defer p.Drop(w)
	_ = errors.Join(os.Remove(w.statePath()), w.DropManifest()) // First, so that what a crash leaves is not trusted.
	if err := disk.RemoveAll(w.Dir()); err != nil {
		return false, err
	}
	if others, _ := filepath.Glob(p.dir + "/" + kept.Key + ".[0-9]*"); len(others) == 0 {
		memos, _ := filepath.Glob(p.dir + "/" + kept.Key + ".*")
		for _, memo := range memos {
			_ = os.Remove(memo)
		}
	}
	return true, nil
}

// Trees returns the source trees whose blobs the idle workspaces need.
func (p *Pool) Trees() (trees []blob.Digest) {
	for _, kept := range p.List() {
		w := &Workspace{pool: p, key: kept.Key, Dirs: Dirs(kept.Dir)}
		var held struct{ Tree blob.Digest }
		if data, err := os.ReadFile(w.statePath()); err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&held) == nil {
			trees = append(trees, held.Tree)
		}
	}
	return trees
}
