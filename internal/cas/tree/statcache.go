package tree

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
)

// A file that changed this shortly before a scan may change again and keep its times,
// so its digest is not trusted later. Two seconds cover the coarsest file systems.
const racyWindow = 2 * time.Second

const statCacheMagic = "kiln stat cache 1\n"

// StatCache remembers a scan, so that the next one reads only the files that changed.
// A nil *StatCache remembers nothing.
type StatCache struct {
	path string
	// previous is what the last saved scan found, by path. Directories are under their dirKey.
	previous map[string]cached

	began    time.Time
	files    []found
	snapshot *Snapshot
}

type cached struct {
	signature signature
	digest    blob.Digest
}

// signature changes whenever a file does. The zero signature matches no file.
type signature struct{ size, inode, mtime, ctime uint64 }

func (f *found) signature() signature {
	return signature{uint64(f.stat.Size), f.stat.Inode, uint64(f.stat.Mtime), uint64(f.stat.Ctime)}
}

// LoadStatCache reads the cache at path. One that is absent or damaged is empty.
func LoadStatCache(path string) *StatCache {
	data, _ := os.ReadFile(path)
	return &StatCache{path: path, previous: decodeStatCache(data)}
}

// Knows reports whether the last saved scan had this path.
func (c *StatCache) Knows(path string) bool {
	_, known := c.previous[path]
	return known
}

// Changed lists the blobs of the latest scan that the last saved one did not have in the same place.
func (c *StatCache) Changed() []blob.Digest {
	var changed []blob.Digest
	listed := map[blob.Digest]bool{}
	for i := range c.files {
		f := &c.files[i]
		if d := f.entry.Digest; f.entry.Kind.IsFile() && c.previous[f.Path].digest != d && !listed[d] {
			listed[d] = true
			changed = append(changed, d)
		}
	}
	for d := range c.snapshot.dirs {
		if !c.Knows(dirKey(d)) && !listed[d] {
			changed = append(changed, d)
		}
	}
	return changed
}

// dirKey returns the key of a directory's digest in the cache. It cannot collide with a path.
func dirKey(d blob.Digest) string { return "/" + string(d[:]) }

func (c *StatCache) begin() {
	if c != nil {
		c.began = time.Now()
	}
}

func (c *StatCache) end(files []found, snapshot *Snapshot) {
	if c != nil {
		c.files, c.snapshot = files, snapshot
	}
}

func (c *StatCache) lookup(f *found) (blob.Digest, bool) {
	if c == nil {
		return blob.Digest{}, false
	}
	last := c.previous[f.Path]
	return last.digest, last.signature == f.signature()
}

// Save writes the latest scan to disk. A checksum detects a file that a crash or a second client left half written.
func (c *StatCache) Save() error {
	data := append(make([]byte, 0, 128*len(c.files)), statCacheMagic...)
	settled := c.began.Add(-racyWindow).UnixNano()
	for i := range c.files {
		f := &c.files[i]
		record := cached{digest: f.entry.Digest}
		if f.entry.Kind.IsFile() && f.stat.Ctime < settled {
			record.signature = f.signature()
		}
		data = record.append(data, f.Path)
	}
	for d := range c.snapshot.dirs {
		data = cached{}.append(data, dirKey(d))
	}
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(c.path, data, 0o600)
}

const cachedSize = 4*8 + len(blob.Digest{})

func (c cached) append(data []byte, path string) []byte {
	data = append(binary.BigEndian.AppendUint32(data, uint32(len(path))), path...)
	for _, field := range [...]uint64{c.signature.size, c.signature.inode, c.signature.mtime, c.signature.ctime} {
		data = binary.BigEndian.AppendUint64(data, field)
	}
	return append(data, c.digest[:]...)
}

func decodeStatCache(data []byte) map[string]cached {
	end := len(data) - crc32.Size
	if end < len(statCacheMagic) || !bytes.HasPrefix(data, []byte(statCacheMagic)) ||
		crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	text := string(data) // The keys share this one copy.
	records := make(map[string]cached, len(data)/100)
	for at := len(statCacheMagic); at < end; at += cachedSize {
		start := at + 4
		at = start + int(binary.BigEndian.Uint32(data[at:]))
		if at+cachedSize > end {
			return nil
		}
		field := func(i int) uint64 { return binary.BigEndian.Uint64(data[at+8*i:]) }
		records[text[start:at]] = cached{signature{field(0), field(1), field(2), field(3)}, blob.Digest(data[at+32:])}
	}
	return records
}
