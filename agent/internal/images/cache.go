// Package images keeps the container images that a node has unpacked.
package images

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// An image's directory has these entries.
const (
	rootDir = "root"
	// accountsDir has the files that the sandbox mounts over the image's /etc/passwd and its like.
	accountsDir     = "accounts"
	descriptionFile = "description"
	// unsyncedFile has the id of the boot in which the image was unpacked, until all of the image is on disk.
	unsyncedFile = "unsynced"
)

// Cache has a directory for each image. A directory appears whole or not at all, and its root never changes. It is safe for concurrent use.
type Cache struct {
	// MakeRoom, if set, evicts what it can until so many bytes fit on the disk. It may call the cache.
	MakeRoom func(bytes int64)

	dir  string
	disk resources.Disk
	boot []byte
	// changed is called with the new list after each change.
	changed func([]*kilnv1.NodeImage)

	mu   sync.Mutex
	byID map[blob.Digest]*entry
	// unpacking has a channel for each image that a job is unpacking. It is closed when that ends.
	unpacking map[blob.Digest]chan struct{}
}

type entry struct {
	description *kilnv1.NodeImage
	// image is made at the first use.
	image *sandbox.Image
	users int
}

// Open opens the cache in dir, and removes what a crash has left there. changed must not call the cache.
func Open(dir string, room resources.Disk, changed func([]*kilnv1.NodeImage)) (*Cache, error) {
	c := &Cache{dir: dir, disk: room, changed: changed, byID: map[blob.Digest]*entry{}, unpacking: map[blob.Digest]chan struct{}{}}
	c.boot, _ = os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, no unsynced image is trusted.
	err := os.MkdirAll(dir, 0o700)
	entries, _ := os.ReadDir(dir)
	for _, found := range entries {
		id, _ := blob.ParseHex(found.Name())
		if description := c.readDescription(id); description != nil {
			c.byID[id] = &entry{description: description}
		} else {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(dir, found.Name())))
		}
	}
	c.announce()
	return c, err
}

func (c *Cache) dirOf(id blob.Digest) string { return filepath.Join(c.dir, id.String()) }

// readDescription returns nil for an image that a power cut may have damaged.
func (c *Cache) readDescription(id blob.Digest) *kilnv1.NodeImage {
	if boot, err := os.ReadFile(c.dirOf(id) + "/" + unsyncedFile); err == nil && (len(boot) == 0 || string(boot) != string(c.boot)) {
		return nil
	}
	description := &kilnv1.NodeImage{}
	if encoded, _ := os.ReadFile(c.dirOf(id) + "/" + descriptionFile); proto.Unmarshal(encoded, description) != nil || len(description.GetId()) == 0 {
		return nil
	}
	return description
}

// announce reports the list of images. The caller holds the lock.
func (c *Cache) announce() {
	var list []*kilnv1.NodeImage
	for e := range maps.Values(c.byID) {
		list = append(list, e.description)
	}
	slices.SortFunc(list, func(a, b *kilnv1.NodeImage) int {
		return cmp.Or(cmp.Compare(a.GetTitle(), b.GetTitle()), slices.Compare(a.GetId(), b.GetId()))
	})
	c.changed(list)
}

// Held is an image that stays on the node until it is released.
type Held struct {
	*sandbox.Image
	// Bytes is the size of its files.
	Bytes   int64
	Release func()
}

// Find returns an image if the node has it, or else nil.
func (c *Cache) Find(id blob.Digest) (*Held, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hold(id)
}

func (c *Cache) hold(id blob.Digest) (_ *Held, err error) {
	e, dir := c.byID[id], c.dirOf(id)
	if e != nil && !disk.IsDir(dir+"/"+rootDir) { // Someone has removed it by hand.
		delete(c.byID, id)
		c.announce()
		return nil, disk.RemoveAll(dir)
	} else if e == nil {
		return nil, nil
	}
	if e.image == nil {
		if e.image, err = sandbox.OpenImage(dir+"/"+rootDir, dir+"/"+accountsDir); err != nil {
			return nil, err
		}
	}
	e.users++
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // At worst it is evicted early.
	return &Held{e.image, e.description.GetBytes(), sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.users--
	})}, nil
}

// Provide returns an image. If the node lacks it, Provide has fill make its root, or waits for another job that does.
// fill returns the size of the root.
func (c *Cache) Provide(ctx context.Context, description *kilnv1.NodeImage, fill func(root string) (int64, error)) (*Held, error) {
	id, err := blob.Parse(description.GetId())
	for err == nil {
		held, others, err := c.holdOrBegin(id)
		if held != nil || err != nil {
			return held, err
		} else if others == nil {
			return c.add(id, description, fill)
		}
		select {
		case <-others:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, err
}

// holdOrBegin returns an image, or a channel to wait on while another job unpacks it. If it returns neither, the caller must call add.
func (c *Cache) holdOrBegin(id blob.Digest) (_ *Held, others <-chan struct{}, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, err := c.hold(id); held != nil || err != nil {
		return held, nil, err
	} else if others := c.unpacking[id]; others != nil {
		return nil, others, nil
	}
	c.unpacking[id] = make(chan struct{})
	return nil, nil, nil
}

func (c *Cache) add(id blob.Digest, description *kilnv1.NodeImage, fill func(root string) (int64, error)) (*Held, error) {
	description, err := c.makeDir(id, description, fill)
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.unpacking[id])
	delete(c.unpacking, id)
	if err != nil {
		return nil, err
	}
	c.byID[id] = &entry{description: description}
	c.announce()
	go c.sync(id)
	return c.hold(id)
}

func (c *Cache) makeDir(id blob.Digest, description *kilnv1.NodeImage, fill func(root string) (int64, error)) (*kilnv1.NodeImage, error) {
	draft, remove, err := c.Scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	description = proto.CloneOf(description)
	if description.Bytes, err = fill(draft + "/" + rootDir); err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(description)
	if err = cmp.Or(err, os.WriteFile(draft+"/"+descriptionFile, encoded, 0o600), disk.Publish(draft+"/"+unsyncedFile, c.boot, 0o600)); err != nil {
		return nil, err
	}
	return description, os.Rename(draft, c.dirOf(id))
}

// sync lets an image outlast a restart of the node. It takes seconds, so no job waits for it.
func (c *Cache) sync(id blob.Digest) {
	c.mu.Lock()
	e := c.byID[id]
	c.mu.Unlock()
	err := disk.SyncFileSystem(c.dir)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.byID[id] == e {
		_ = os.Remove(c.dirOf(id) + "/" + unsyncedFile) // If it stays, the image is only unpacked again.
	}
}

// Scratch returns an empty directory on the cache's file system. If remove is not called or fails, the next start removes it.
func (c *Cache) Scratch() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(c.dir, "scratch")
	return dir, func() { _ = disk.RemoveAll(dir) }, err
}

// CheckRoom fails if writing so many bytes would leave the node's disk too full, even after evictions.
func (c *Cache) CheckRoom(bytes int64) error {
	fits := func() bool { return int64(disk.Free(c.dir))-bytes >= c.disk.Floor }
	if c.MakeRoom != nil && !fits() {
		c.MakeRoom(bytes)
	}
	if !fits() {
		return fmt.Errorf("the node's disk has no room for it: %w", syscall.ENOSPC)
	}
	return nil
}

// Kept is an image on disk.
type Kept struct {
	Dir    string
	UsedAt time.Time
	id     blob.Digest
}

// List returns all images, those in use too.
func (c *Cache) List() (all []Kept) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.byID {
		stat, _ := disk.Lstat(c.dirOf(id))
		all = append(all, Kept{c.dirOf(id), time.Unix(0, stat.Mtime), id})
	}
	return all
}

// Evict removes an image, unless it is in use.
func (c *Cache) Evict(kept Kept) (evicted bool, _ error) {
	doomed := kept.Dir + "." + rand.Text()
	defer disk.RemoveAll(doomed) //nolint:errcheck // The next start removes what stays.
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byID[kept.id]; e == nil || e.users > 0 {
		return false, nil
	} else if err := os.Rename(kept.Dir, doomed); err != nil {
		return false, err
	}
	delete(c.byID, kept.id)
	c.announce()
	return true, nil
}
