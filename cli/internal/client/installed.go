package client

import (
	"context"
	"math"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// FetchInstalled stores the blobs of the given files that a job installed. With no paths, it stores the blobs of all the job's directories.
func (c *Client) FetchInstalled(ctx context.Context, build uint64, job string, paths []string, into *blob.Store) error {
	const pathsPerCall = 500
	if len(paths) == 0 {
		return c.receiveInstalled(ctx, &kilnv1.DownloadInstalledRequest{Id: build, Job: job}, into)
	}
	for batch := range slices.Chunk(paths, pathsPerCall) {
		request := &kilnv1.DownloadInstalledRequest{Id: build, Job: job}
		for _, path := range batch {
			request.Paths = append(request.Paths, []byte(path))
		}
		if err := c.receiveInstalled(ctx, request, into); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) receiveInstalled(ctx context.Context, request *kilnv1.DownloadInstalledRequest, into *blob.Store) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.withReconnect(ctx, func() error {
		stream, err := c.DownloadInstalled(ctx, request)
		if err != nil {
			return err
		}
		return into.Receive(transport.ChunkReader(stream.Recv), math.MaxInt64)
	})
}
