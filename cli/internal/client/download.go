package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/relocate"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// OccupiedError says that a download would replace something that kiln did not put there.
type OccupiedError struct{ path string }

func (e *OccupiedError) Error() string {
	return fmt.Sprintf("%s holds files that kiln did not put there, or that have changed since, and they would be lost; move it, or give -o another directory", e.path)
}

// Download writes a job's installed tree, its artifacts and an env.sh to the absolute path destination, all or nothing.
func (c *Client) Download(ctx context.Context, build uint64, job *kilnv1.Job, destination string) error {
	if err := checkReplaceable(ctx, destination); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(destination), 0o777); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(destination), ".kiln-get-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	blobs, err := blob.OpenStore(scratch+"/blobs", blob.Cache)
	if err != nil {
		return err
	}
	if err := c.withReconnect(ctx, func() error { return c.receiveOutputs(ctx, build, job.GetName(), blobs) }); err != nil {
		return err
	}
	draft := scratch + "/tree"
	if err := unpack(ctx, tree.NewReader(blobs), job, draft, destination); err != nil {
		return err
	}
	if err := os.Rename(destination, scratch+"/replaced"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(draft, destination)
}

func (c *Client) receiveOutputs(ctx context.Context, build uint64, job string, into *blob.Store) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.DownloadOutputs(ctx, &kilnv1.DownloadOutputsRequest{Id: build, Job: job})
	if err != nil {
		return err
	}
	return into.Receive(transport.ChunkReader(stream.Recv), math.MaxInt64)
}

func unpack(ctx context.Context, trees *tree.Reader, job *kilnv1.Job, dir, destination string) error {
	result := job.LastAttempt().GetResult()
	if err := relocate.Unpack(trees, job, dir, destination); err != nil {
		return err
	}
	if artifacts, err := blob.Parse(result.GetArtifactTree()); err == nil {
		if err := errors.Join(relocate.MakeRoom(dir+"/artifacts"), trees.Write(dir+"/artifacts", tree.Entry{Kind: tree.Directory, Digest: artifacts})); err != nil {
			return err
		}
	}
	if err := relocate.MakeRoom(dir + "/" + relocate.EnvFile); err != nil {
		return err
	}
	script, err := seal(ctx, dir, relocate.EnvScript(dir, destination, result.GetSdks()))
	if err != nil {
		return err
	}
	return os.WriteFile(dir+"/"+relocate.EnvFile, script, 0o666)
}

const sealPrefix = "# As downloaded: "

// seal ends an env.sh with a digest of itself and of the rest of dir.
func seal(ctx context.Context, dir string, script []byte) ([]byte, error) {
	members, err := tree.List(dir)
	if err != nil {
		return nil, err
	}
	rest, err := tree.Scan(ctx, slices.DeleteFunc(members, func(m tree.Member) bool { return m.Path == relocate.EnvFile }), tree.DefaultLimit, nil)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(slices.Clip(script), "%s%s\n", sealPrefix, blob.Sum(slices.Concat(rest.Root[:], script))), nil
}

// checkReplaceable allows an empty directory, and an earlier download in which nothing has changed.
func checkReplaceable(ctx context.Context, dir string) error {
	if entries, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	}
	found, _ := os.ReadFile(dir + "/" + relocate.EnvFile)
	if script, _, sealed := bytes.Cut(found, []byte(sealPrefix)); sealed {
		if want, err := seal(ctx, dir, script); err == nil && bytes.Equal(found, want) {
			return nil
		}
	}
	return &OccupiedError{dir}
}
