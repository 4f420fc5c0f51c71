package client

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Follow passes each change of a build to observe, and returns the build once it has ended.
func (c *Client) Follow(ctx context.Context, request *kilnv1.WatchBuildRequest, observe func(*kilnv1.WatchBuildResponse)) (*kilnv1.Build, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var build *kilnv1.Build
	err := c.withReconnect(ctx, func() error {
		stream, err := c.WatchBuild(ctx, request)
		for err == nil && !build.GetState().Ended() {
			var update *kilnv1.WatchBuildResponse
			update, err = stream.Recv()
			if err = c.seen.check(request.GetId(), update.GetBuild(), err); err == nil {
				c.answered.Store(true)
				build = cmp.Or(update.GetBuild(), build)
				observe(update)
			}
		}
		return err
	})
	return build, err
}

// CopyLog writes a log to w. After a lost connection it goes on from where it was.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, request *kilnv1.ReadLogRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request = proto.CloneOf(request)
	isResumed := false
	err := c.withReconnect(ctx, func() error {
		if isResumed { // The number may be another build's by now.
			if _, err := c.Build(ctx, request.GetId()); err != nil {
				return err
			}
		}
		isResumed = true
		stream, err := c.ReadLog(ctx, proto.CloneOf(request))
		for err == nil {
			var chunk *kilnv1.ReadLogResponse
			if chunk, err = stream.Recv(); err == nil {
				request.Offset = chunk.GetOffset() + int64(len(chunk.GetData()))
				_, err = w.Write(chunk.GetData())
			}
		}
		return err
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
