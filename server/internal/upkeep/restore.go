package upkeep

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// restoringFile is the database until all else is on disk.
const restoringFile = store.DatabaseFile + ".restoring"

// IsHalfRestored reports whether a restore into dir was cut off.
func IsHalfRestored(dir string) bool { return disk.Exists(filepath.Join(dir, restoringFile)) }

// Restore unpacks a backup into a new or empty directory, all of it or nothing.
func Restore(ctx context.Context, backup io.Reader, dir string) error {
	if len(contentOf(dir)) > 0 {
		return refusal.New(refusal.Conflict, "%s is not empty; move it away, or give --data another directory", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	takenAt, err := unpack(ctx, backup, dir)
	if err == nil {
		err = store.SkipBuildIDs(filepath.Join(dir, restoringFile), idsSince(takenAt))
	}
	if err == nil {
		err = disk.SyncFileSystem(dir)
	}
	if err != nil {
		for _, path := range contentOf(dir) {
			_ = os.RemoveAll(path)
		}
		return err
	}
	return errors.Join(os.Rename(filepath.Join(dir, restoringFile), filepath.Join(dir, store.DatabaseFile)), disk.Sync(dir))
}

// idsSince returns an upper bound on the build ids given out since a backup. Scripts and links still hold those ids, so they
// must not be reused.
func idsSince(takenAt time.Time) uint64 {
	const burst, perSecond = 1000, 1
	return burst + perSecond*uint64(max(0, time.Since(takenAt).Seconds()))
}

// contentOf lists a directory. It treats a new file system as empty.
func contentOf(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// unpack returns when the backup was taken.
func unpack(ctx context.Context, backup io.Reader, dir string) (takenAt time.Time, _ error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return takenAt, err
	}
	defer root.Close()
	decompressed, err := zstd.NewReader(backup, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return takenAt, err
	}
	defer decompressed.Close()
	entries := tar.NewReader(decompressed)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) && count > 0 {
			_, err = io.Copy(io.Discard, decompressed) // The checksum is at the end.
			return takenAt, asDamage(err)
		} else if err != nil {
			return takenAt, asDamage(err)
		}
		if (header.Name == store.DatabaseFile) != (count == 0) || header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return takenAt, asDamage(fmt.Errorf("it holds %q", header.Name))
		} else if count == 0 {
			header.Name, takenAt = restoringFile, header.ModTime
		}
		if err := unpackFile(root, header, entries); err != nil {
			return takenAt, err
		}
	}
	return takenAt, context.Cause(ctx)
}

func unpackFile(root *os.Root, header *tar.Header, content io.Reader) error {
	mkdirErr := root.MkdirAll(path.Dir(header.Name), 0o700)
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return cmp.Or(mkdirErr, err)
	}
	_, err = io.Copy(file, content)
	if !errtype.Is[*fs.PathError](err) {
		err = asDamage(err)
	}
	return errors.Join(err, file.Close())
}

func asDamage(err error) error {
	if err == nil {
		return nil
	}
	return refusal.New(refusal.Invalid, "this is no whole backup from 'kiln admin backup' (%v); nothing was restored", err)
}
