package tree

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// Member is a path of a tree, and where its content lies.
type Member struct{ Path, OnDisk string }

type found struct {
	Member
	stat  disk.Stat
	entry Entry
}

// Scan makes a snapshot of members. It leaves out those that are absent, or are not a file, symlink or directory. A directory's
// content must be listed as members too. cache may be nil.
func Scan(ctx context.Context, members []Member, limit Extent, cache *StatCache) (*Snapshot, error) {
	if err := (Extent{Files: int64(len(members))}).Check(limit); err != nil {
		return nil, err
	}
	cache.begin()
	files := make([]found, len(members))
	for i, member := range members {
		files[i].Member = member
	}
	if err := inParallel(ctx, files, (*found).describe); err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f found) bool { return f.entry.Kind == 0 })
	slices.SortFunc(files, func(a, b found) int { return strings.Compare(a.Path, b.Path) })
	files = slices.CompactFunc(files, func(a, b found) bool { return a.Path == b.Path })

	var extent Extent
	for i := range files {
		extent.Bytes += files[i].entry.Size
	}
	if err := extent.Check(limit); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, files, func(f *found) error { return f.hash(cache) }); err != nil {
		return nil, err
	}
	snapshot := assemble(files)
	cache.end(files, snapshot)
	return snapshot, snapshot.Extent.Check(limit)
}

// List returns all that is below dir as members of a tree, following no symlink.
func List(dir string) ([]Member, error) {
	var members []Member
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != dir {
			members = append(members, Member{Path: path[len(dir)+1:], OnDisk: path})
		}
		return err
	})
	return members, err
}

func inParallel(ctx context.Context, files []found, do func(*found) error) error {
	const batch = 64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for chunk := range slices.Chunk(files, batch) {
		group.Go(func() error {
			for i := range chunk {
				if groupCtx.Err() != nil {
					return context.Cause(groupCtx)
				}
				if err := do(&chunk[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *found) describe() (err error) {
	f.stat, err = disk.Lstat(f.OnDisk)
	switch {
	case err != nil:
	case f.stat.IsDir():
		f.entry.Kind = Directory
		f.Path += "/"
	case f.stat.IsSymlink():
		f.entry.Kind = Symlink
		f.entry.Target, err = os.Readlink(f.OnDisk)
	case f.stat.IsRegular() && f.stat.IsExecutable():
		f.entry = Entry{Kind: Executable, Size: f.stat.Size}
	case f.stat.IsRegular():
		f.entry = Entry{Kind: File, Size: f.stat.Size}
	}
	if disk.IsAbsent(err) {
		f.entry = Entry{}
		return nil
	}
	return err
}

func (f *found) hash(cache *StatCache) error {
	if !f.entry.Kind.IsFile() {
		return nil
	}
	var cached bool
	f.entry.Digest, cached = cache.lookup(f)
	if cached {
		return nil
	}
	file, err := os.Open(f.OnDisk)
	if disk.IsAbsent(err) {
		return &blob.MismatchError{}
	} else if err != nil {
		return err
	}
	defer file.Close()
	f.entry.Digest, f.entry.Size, err = blob.Hash(io.Discard, file)
	return err
}
