package upkeep

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// Backup writes the records as they are now, the logs and blobs that they name, and
// the files of the data directory that are named in others, as a tar in zstd.
func (k *Keeper) Backup(ctx context.Context, w io.Writer, others ...string) error {
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	a := archive{tar.NewWriter(compressed), k.dir, time.Now()}
	err = k.inTurn(ctx, func() error {
		return k.store.WithSnapshot(func(snapshot *store.Store) error {
			err := a.addAs(store.DatabaseFile, snapshot.Path())
			for _, name := range others {
				err = cmp.Or(err, a.add(filepath.Join(k.dir, name)))
			}
			if err != nil {
				return err
			}
			return k.addBuilds(ctx, a, snapshot)
		})
	})
	if err != nil { // With no end, what was written cannot pass for a backup.
		return err
	}
	return errors.Join(a.Close(), compressed.Close())
}

// addBuilds leaves out the logs of running attempts. An agent that still holds one sends it again, and one that does not starts afresh.
func (k *Keeper) addBuilds(ctx context.Context, a archive, snapshot *store.Store) error {
	marks := k.newMarks()
	if _, _, err := markReleases(marks, snapshot); err != nil {
		return err
	} else if err := markImages(marks, snapshot); err != nil {
		return err
	}
	addLog := func(ref *kilnv1.AttemptRef, _ string, _ *kilnv1.Result) (err error) {
		for _, path := range snapshot.EndedLog(ref).Paths() {
			err = cmp.Or(err, a.add(path))
		}
		return err
	}
	for build, err := range snapshot.AllBuilds(store.Filter{}) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = cmp.Or(mark(marks, snapshot, build), endedAttempts(build, addLog))
		}
		if err != nil {
			return err
		}
	}
	return k.blobs.Each(ctx, func(d blob.Digest, _ int64) error {
		if !marks.Has(d) && marks.Holes == 0 { // Below a hole, any blob may be needed.
			return nil
		}
		return a.add(k.blobs.Path(d))
	})
}

type archive struct {
	*tar.Writer
	dir  string
	time time.Time
}

// add archives a file. It skips a missing file, because the rest of the backup is still useful and a check reports the gap.
func (a archive) add(path string) error {
	name, err := filepath.Rel(a.dir, path)
	if err == nil {
		err = a.addAs(name, path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (a archive) addAs(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = a.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: a.time})
	}
	if err == nil {
		_, err = io.CopyN(a, file, info.Size())
	}
	return err
}
