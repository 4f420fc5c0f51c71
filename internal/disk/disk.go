// Package disk has the file system operations that kiln needs beyond package os.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
)

// Past this many files, one sync of their file system is quicker than one of each.
const manyFiles = 64

// Sync flushes files or directories to disk. They must all be on one file system.
func Sync(paths ...string) error {
	if len(paths) > manyFiles && canSyncFileSystem {
		return withFile(paths[0], syncFileSystem)
	}
	// The syncs run concurrently, so that the journal commits them together.
	var group errgroup.Group
	group.SetLimit(16)
	for _, path := range paths {
		group.Go(func() error { return withFile(path, (*os.File).Sync) })
	}
	return group.Wait()
}

func withFile(path string, use func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// Publish replaces a file so that a crash leaves the old content or the new. The new file has exactly the mode perm.
func Publish(path string, data []byte, perm fs.FileMode) error {
	dir := filepath.Dir(path)
	// renameio.WriteFile would keep the mode of the old file, and so could leave a new secret readable by others.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(perm))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It has work to do only after another error.
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(dir)
}

// RemoveAll is os.RemoveAll for trees with read-only directories, as `make distcheck` leaves.
func RemoveAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700) // If this fails, so does the removal below.
		}
		return nil
	})
	return os.RemoveAll(path)
}

// ReadSmall reads a file that someone untrusted may have made. It refuses a symlink, a pipe, and more than limit bytes.
func ReadSmall(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, cmp.Or(err, fmt.Errorf("%s is no ordinary file of at most %d bytes", path, limit))
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// Within reports whether the clean path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
