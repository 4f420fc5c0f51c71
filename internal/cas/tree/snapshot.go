package tree

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// Snapshot is a tree whose files are still where they were found. It is a blob.Source.
type Snapshot struct {
	Root   blob.Digest
	Extent Extent

	dirs  map[blob.Digest][]byte
	files map[blob.Digest]*found
	// all is sorted by path.
	all []found
}

// Times yields the path of each file and symlink, and its modification time in Unix nanoseconds as the scan saw it.
func (s *Snapshot) Times() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for i := range s.all {
			if f := &s.all[i]; f.entry.Kind != Directory && !yield(f.Path, f.stat.Mtime) {
				return
			}
		}
	}
}

// Time is Times for one path. It reports false if the snapshot has no file or symlink there.
func (s *Snapshot) Time(path string) (int64, bool) {
	i, exists := slices.BinarySearchFunc(s.all, path, func(f found, path string) int { return strings.Compare(f.Path, path) })
	if !exists {
		return 0, false
	}
	return s.all[i].stat.Mtime, true
}

// Open implements blob.Source. A file that was removed since the scan gives a MismatchError, as a changed one does.
func (s *Snapshot) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	if data, ok := s.dirs[d]; ok {
		return io.NopCloser(bytes.NewReader(data)), int64(len(data)), nil
	}
	file, ok := s.files[d]
	if !ok {
		return nil, 0, fmt.Errorf("blob %.12s is not in the snapshot: %w", d, fs.ErrNotExist)
	}
	content, size, err := blob.OpenFile(file.OnDisk)
	if disk.IsAbsent(err) {
		return nil, 0, &blob.MismatchError{Digest: d}
	}
	return content, size, err
}

// Blobs lists all of the snapshot's blobs. Files come in the order of their paths, which compresses best.
func (s *Snapshot) Blobs() []blob.Digest {
	digests := slices.SortedFunc(maps.Keys(s.files), func(a, b blob.Digest) int { return strings.Compare(s.files[a].Path, s.files[b].Path) })
	return slices.AppendSeq(digests, maps.Keys(s.dirs))
}

// Size returns the size of one of the snapshot's blobs.
func (s *Snapshot) Size(d blob.Digest) int64 {
	if file, ok := s.files[d]; ok {
		return file.entry.Size
	}
	return int64(len(s.dirs[d]))
}

// assemble makes the directories of files, which are sorted by path.
func assemble(files []found) *Snapshot {
	s := &Snapshot{dirs: map[blob.Digest][]byte{}, files: make(map[blob.Digest]*found, len(files)), all: files}
	s.Root = s.addDir(files, 0, 0)
	return s
}

// addDir makes the directory that holds files, whose paths share their first offset bytes.
func (s *Snapshot) addDir(files []found, offset, depth int) blob.Digest {
	s.Extent.Depth = max(s.Extent.Depth, depth)
	var dir Dir
	for len(files) > 0 {
		file, count := &files[0], 1
		name, _, nested := strings.Cut(file.Path[offset:], "/")
		entry := file.entry
		if nested {
			prefix := file.Path[:offset+len(name)+1]
			for count < len(files) && strings.HasPrefix(files[count].Path, prefix) {
				count++
			}
			entry = Entry{Kind: Directory, Digest: s.addDir(files[:count], len(prefix), depth+1)}
		} else if entry.Kind.IsFile() {
			s.files[entry.Digest] = file
			s.Extent.Bytes += entry.Size
		}
		// A directory's own path ends in a slash, so that it sorts with its content; here it has no name left.
		entry.Name = name
		if name != "" {
			dir = append(dir, entry)
		}
		files = files[count:]
	}
	slices.SortFunc(dir, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	s.Extent.Files += int64(len(dir))
	data := dir.Encode()
	digest := blob.Sum(data)
	s.dirs[digest] = data
	return digest
}
