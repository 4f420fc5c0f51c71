package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AwaitRelease returns a release once it has ended, or once ready returns true.
func (c *Client) AwaitRelease(ctx context.Context, name string, ready func(*kilnv1.Release) bool) (release *kilnv1.Release, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = c.withReconnect(ctx, func() error {
		stream, err := c.WatchRelease(ctx, &kilnv1.WatchReleaseRequest{Name: name})
		for err == nil && (release == nil || !release.GetState().Ended() && !ready(release)) {
			var update *kilnv1.WatchReleaseResponse
			if update, err = stream.Recv(); err == nil {
				c.answered.Store(true)
				release = update.GetRelease()
			}
		}
		return err
	})
	return release, err
}

// DownloadRelease downloads the files of a release that dir lacks. If a different file already has one of the names, it writes nothing.
func (c *Client) DownloadRelease(ctx context.Context, release string, files []*kilnv1.ReleaseFile, dir string) error {
	var lacking []*kilnv1.ReleaseFile
	for _, file := range files {
		if name := file.GetName(); !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("the coordinator names a file %q, which is not safe", name)
		} else if present, err := hasFile(dir, file); err != nil {
			return err
		} else if !present {
			lacking = append(lacking, file)
		}
	}
	err := os.MkdirAll(dir, 0o777)
	for i := 0; i < len(lacking) && err == nil; i++ {
		err = c.withReconnect(ctx, func() error { return c.downloadFile(ctx, release, lacking[i], dir) })
	}
	return err
}

func hasFile(dir string, want *kilnv1.ReleaseFile) (bool, error) {
	path := filepath.Join(dir, want.GetName())
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	} else if !info.Mode().IsRegular() {
		return false, &OccupiedError{dir}
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	digest, _, err := blob.Hash(io.Discard, file)
	if err == nil && !bytes.Equal(digest[:], want.GetSha256()) {
		err = &OccupiedError{dir}
	}
	return true, err
}

func (c *Client) downloadFile(ctx context.Context, release string, want *kilnv1.ReleaseFile, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.DownloadReleaseFile(ctx, &kilnv1.DownloadReleaseFileRequest{Name: release, File: want.GetName()})
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(filepath.Join(dir, want.GetName()), renameio.WithTempDir(dir), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // After the rename there is nothing to clean.
	if digest, _, err := blob.Hash(file, transport.ChunkReader(stream.Recv)); err != nil {
		return err
	} else if !bytes.Equal(digest[:], want.GetSha256()) {
		return fmt.Errorf("%s arrived damaged; ask the admin to run 'kiln admin check'", want.GetName())
	}
	return file.CloseAtomicallyReplace()
}
