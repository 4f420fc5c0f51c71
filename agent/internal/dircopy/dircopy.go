// Package dircopy copies directories with their modes and times, by reflink where the file system can.
package dircopy

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Copier copies directories. Its zero value copies everything, or fails.
type Copier struct {
	// Lenient leaves out sockets, pipes and what cannot be read.
	Lenient bool
	// Link, if set, may provide a file in a cheaper way, and reports whether it has.
	Link func(from, to string) bool
}

// Copy creates to as a copy of from, with all that is below it.
func (c Copier) Copy(ctx context.Context, from, to string) error {
	var st unix.Stat_t
	err := errors.Join(context.Cause(ctx), unix.Lstat(from, &st))
	switch kind := st.Mode & unix.S_IFMT; {
	case err != nil:
	case kind == unix.S_IFDIR:
		err = c.copyDir(ctx, from, to)
	case kind == unix.S_IFREG && c.Link != nil && c.Link(from, to):
		return nil
	case kind == unix.S_IFREG:
		err = copyFile(from, to)
	case kind == unix.S_IFLNK:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = os.Symlink(target, to)
		}
	default:
		err = &fs.PathError{Op: "copy", Path: from, Err: errors.ErrUnsupported}
	}
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFLNK {
		err = unix.Chmod(to, st.Mode&0o7777)
	}
	if c.Lenient && (errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission)) {
		return nil
	} else if err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, to, []unix.Timespec{st.Atim, st.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func (c Copier) copyDir(ctx context.Context, from, to string) error {
	entries, err := os.ReadDir(from)
	if err = errors.Join(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	const filesAtOnce = 4
	var files errgroup.Group
	files.SetLimit(filesAtOnce)
	for i := 0; i < len(entries) && err == nil; i++ {
		copyEntry := func() error { return c.Copy(ctx, from+"/"+entries[i].Name(), to+"/"+entries[i].Name()) }
		if entries[i].IsDir() {
			err = copyEntry()
		} else {
			files.Go(copyEntry)
		}
	}
	return errors.Join(err, files.Wait())
}

func copyFile(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyContent(copied, original), copied.Close())
}
