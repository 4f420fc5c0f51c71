// Package rootfs reads files as a job sees them: those of this machine, or those of an unpacked image.
// In an image, an absolute symlink leads to the image's own file, and no path leads out.
package rootfs

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/kiln/kiln/internal/disk"
)

// FS takes absolute paths. The zero FS is this machine's. An FS never changes.
type FS struct{ mounts []mount }

// mount shows the machine's path from at the path to, which has no symlink in it.
type mount struct{ from, to string }

// Of returns the file system whose root is dir.
func Of(dir string) FS { return FS{[]mount{{dir, "/"}}} }

// IsImage is false for this machine's own file system.
func (f FS) IsImage() bool { return f.mounts != nil }

// With returns an image's file system that also shows the machine's path from, which has no symlink in it, at the path to.
func (f FS) With(from, to string) FS {
	if !f.IsImage() {
		return f
	} else if to = f.follow(to); to == "" { // Nothing can be shown behind a loop of symlinks.
		return f
	}
	return FS{append(slices.Clip(f.mounts), mount{from, to})}
}

// Direct returns where a path lies on this machine. Only the path's last name may be a symlink, and it is not followed.
func (f FS) Direct(path string) string {
	if path == "" {
		return ""
	}
	clean := filepath.Join("/", path) // No ".." is left in it.
	for _, m := range slices.Backward(f.mounts) {
		if disk.Within(clean, m.to) {
			return filepath.Join(m.from, clean[len(m.to):])
		}
	}
	return path
}

// OnDisk returns the path by which this process can open a file. It is empty if the file's symlinks form a loop.
func (f FS) OnDisk(path string) string {
	if !f.IsImage() || path == "" {
		return path
	}
	return f.Direct(f.follow(path))
}

// follow follows the symlinks in a path, as far as the path exists.
func (f FS) follow(path string) string {
	followed, _ := securejoin.SecureJoinVFS("/", path, links{f})
	return followed
}

// links implements securejoin.VFS.
type links struct{ FS }

func (l links) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(l.Direct(path)) }
func (l links) Readlink(path string) (string, error)   { return os.Readlink(l.Direct(path)) }

// Resolve is like filepath.EvalSymlinks.
func (f FS) Resolve(path string) (string, error) {
	if !f.IsImage() {
		return filepath.EvalSymlinks(path)
	}
	resolved := f.follow(path)
	if path == "" || resolved == "" {
		return "", &fs.PathError{Op: "resolve", Path: path, Err: fs.ErrNotExist}
	} else if _, err := os.Lstat(f.Direct(resolved)); err != nil {
		return "", err
	}
	return resolved, nil
}

// Stat is like os.Stat.
func (f FS) Stat(path string) (fs.FileInfo, error) { return os.Stat(f.OnDisk(path)) }

// Exists reports whether a path leads to anything.
func (f FS) Exists(path string) bool { return disk.Exists(f.OnDisk(path)) }

// IsDir reports whether a path leads to a directory.
func (f FS) IsDir(path string) bool { return disk.IsDir(f.OnDisk(path)) }

// List returns a directory's entries, or none if it cannot be read.
func (f FS) List(dir string) []fs.DirEntry {
	if !f.IsDir(dir) {
		return nil
	}
	entries, _ := os.ReadDir(f.OnDisk(dir))
	return entries
}

// Text returns the content of a file. It is empty for anything but a readable, ordinary file of at most limit bytes.
func (f FS) Text(path string, limit int64) string {
	path = f.OnDisk(path)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit)) // The files of /proc state no size.
	return string(text)
}

// Glob returns the paths below dir that match the patterns. Special characters in dir itself are taken literally.
func (f FS) Glob(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(f.Sub(dir), pattern)
		for _, match := range matches {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	return paths
}

// Sub is like os.DirFS.
func (f FS) Sub(dir string) fs.FS {
	if !f.IsImage() || dir == "" {
		return os.DirFS(dir)
	}
	return subdir{f, dir}
}

type subdir struct {
	files FS
	dir   string
}

func (s subdir) Open(name string) (fs.File, error) {
	return os.Open(s.files.OnDisk(s.dir + "/" + name))
}

// LookPath finds a program on a PATH. It returns "" for none.
func (f FS) LookPath(searchPath, name string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		path := filepath.Join(dir, name)
		if info, err := f.Stat(path); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}
