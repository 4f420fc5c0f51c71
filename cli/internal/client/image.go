package client

import (
	"context"

	"github.com/kiln/kiln/cli/internal/imagefile"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SendImage sends what the coordinator lacks of the images in a file.
func (c *Client) SendImage(ctx context.Context, file *imagefile.File, progress func(Transfer)) error {
	return c.withReconnect(ctx, func() error { return c.send(ctx, file, file.Blobs(), progress) })
}

// Pull has the coordinator fetch an image from its registry, and waits for that.
func (c *Client) Pull(ctx context.Context, request *kilnv1.PullImageRequest, progress func(Transfer)) ([]*kilnv1.Image, error) {
	for {
		reply, err := c.PullImage(ctx, request)
		if reply.GetPulling() == nil {
			return reply.GetImages(), err
		}
		progress(transferOf(reply.GetPulling()))
	}
}

func transferOf(pull *kilnv1.PullProgress) Transfer {
	return Transfer{Done: pull.GetReceivedBytes(), Total: pull.GetTotalBytes(), Pulling: pull.GetReferences()}
}
