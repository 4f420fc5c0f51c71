package layers

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/kiln/kiln/internal/disk"
)

// Listing has the state of each file of an unpacked image, by its name.
type Listing map[string]disk.Stat

// List returns the listing of an unpacked image. It first makes the image what Unpacker would make of the same files,
// so that a node which has changed the image holds the same as one that unpacks the changes.
func List(ctx context.Context, root string) (Listing, error) {
	listing := Listing{}
	err := cmp.Or(os.Chmod(root, 0o755), filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil || file == root {
			return err
		}
		info, err := entry.Info()
		switch kind := entry.Type(); {
		case err != nil:
		case kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink, strings.HasPrefix(entry.Name(), whiteoutPrefix):
			return cmp.Or(disk.RemoveAll(file), skipIfDir(entry))
		case kind != fs.ModeSymlink && info.Mode()&^fs.ModeType != usableMode(info.Mode()):
			err = os.Chmod(file, usableMode(info.Mode()))
		}
		stat, statErr := disk.Lstat(file)
		stat.Atime = 0
		listing[file[len(root)+1:]] = stat
		return cmp.Or(err, statErr)
	}))
	return listing, err
}

func skipIfDir(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// Bytes returns the size of the files.
func (l Listing) Bytes() (bytes int64) {
	for _, stat := range l {
		bytes += stat.Size
	}
	return bytes
}

// WriteChanges writes the layer that turns before into after, which lists what root holds now.
func WriteChanges(ctx context.Context, w io.Writer, root string, before, after Listing) error {
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	layer := changeWriter{tar.NewWriter(compressed), root, map[uint64]string{}}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		dir := path.Dir(name)
		if _, isKept := after[name]; !isKept && (dir == "." || after[dir].IsDir()) && err == nil {
			err = layer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir, whiteoutPrefix+path.Base(name))})
		}
	}
	names := slices.Sorted(maps.Keys(after)) // A directory sorts before its content.
	for _, name := range names {
		if after[name] == before[name] { // A new name may be a hard link to it, as after the move of a directory.
			layer.written[after[name].Inode] = name
		}
	}
	for _, name := range names {
		if after[name] != before[name] && err == nil {
			err = cmp.Or(context.Cause(ctx), layer.add(name, after[name]))
		}
	}
	return cmp.Or(err, layer.Close(), compressed.Close())
}

type changeWriter struct {
	*tar.Writer
	root string
	// written has the name of each file that this layer or a lower one has, by its inode, to keep hard links.
	written map[uint64]string
}

func (w changeWriter) add(name string, stat disk.Stat) (err error) {
	header := &tar.Header{Name: name, Mode: int64(stat.Mode & 0o777), ModTime: time.Unix(0, stat.Mtime), Format: tar.FormatPAX}
	switch first, isLinked := w.written[stat.Inode]; {
	case stat.IsDir():
		header.Typeflag = tar.TypeDir
	case stat.IsSymlink():
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(w.root + "/" + name)
	case isLinked:
		header.Typeflag, header.Linkname = tar.TypeLink, first
	default:
		header.Typeflag, header.Size, w.written[stat.Inode] = tar.TypeReg, stat.Size, name
	}
	if err = cmp.Or(err, w.WriteHeader(header)); err != nil || header.Size == 0 {
		return err
	}
	file, err := os.Open(w.root + "/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
