package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// DownloadCompileCommands returns a job's compiler calls, and replaces the directory headersDir with the headers that the job generated.
// If the job has no such calls, it returns nil and leaves the directory alone.
func (c *Client) DownloadCompileCommands(ctx context.Context, build uint64, job *kilnv1.Job, headersDir string) (commands *kilnv1.CompileCommands, _ error) {
	record := job.LastAttempt().GetResult().GetRecordTree()
	if len(record) == 0 {
		return commands, nil
	}
	root, err := blob.Parse(record)
	if err != nil {
		return nil, err
	} else if err := os.MkdirAll(filepath.Dir(headersDir), 0o777); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(headersDir), ".kiln-get-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	blobs, err := blob.OpenStore(scratch+"/blobs", blob.Cache)
	if err != nil {
		return nil, err
	} else if err := c.withReconnect(ctx, func() error { return c.receiveRecord(ctx, build, job.GetName(), blobs) }); err != nil {
		return nil, err
	}
	trees, data := tree.NewReader(blobs), &bytes.Buffer{}
	file, fileErr := trees.Lookup(root, kilnv1.CommandsFile)
	headers, headersErr := trees.Lookup(root, kilnv1.GeneratedDir)
	if err := cmp.Or(fileErr, headersErr); err != nil || !file.Kind.IsFile() {
		return nil, err
	}
	commands = &kilnv1.CompileCommands{}
	if err := cmp.Or(blob.Copy(data, blobs, file.Digest), proto.Unmarshal(data.Bytes(), commands)); err != nil {
		return nil, err
	}
	return commands, replaceHeaders(trees, headers.Digest, scratch, headersDir)
}

// replaceHeaders also has git, and so kiln, ignore the directory.
func replaceHeaders(trees *tree.Reader, headers blob.Digest, scratch, dir string) error {
	draft := scratch + "/headers"
	if err := trees.Write(draft, tree.Entry{Kind: tree.Directory, Digest: headers}); err != nil {
		return err
	}
	_ = os.Remove(draft + "/.gitignore") // No job's symlink is written through.
	if err := os.WriteFile(draft+"/.gitignore", []byte("*\n"), 0o666); err != nil {
		return err
	} else if err := os.Rename(dir, scratch+"/replaced"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(draft, dir)
}

func (c *Client) receiveRecord(ctx context.Context, build uint64, job string, into *blob.Store) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.DownloadRecord(ctx, &kilnv1.DownloadRecordRequest{Id: build, Job: job})
	if err != nil {
		return err
	}
	return into.Receive(transport.ChunkReader(stream.Recv), math.MaxInt64)
}
