package agent

import (
	"context"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (f attemptClient) PrepareImage(ctx context.Context, report *kilnv1.PrepareImageRequest) (task *kilnv1.PrepareImageResponse, err error) {
	report.Attempt = f.assignment.GetAttempt()
	err = f.agent.retry(ctx, "image", func() (err error) {
		task, err = f.agent.coordinator.PrepareImage(ctx, report)
		return err
	})
	return task, asPermanent(err)
}

// FetchLayer goes on where it was after a lost connection.
func (f attemptClient) FetchLayer(ctx context.Context, w io.Writer, image []byte, layer int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := &kilnv1.FetchLayerRequest{Attempt: f.assignment.GetAttempt(), Image: image, Layer: uint32(layer)}
	return asPermanent(f.agent.retry(ctx, "layer", func() error {
		stream, err := f.agent.coordinator.FetchLayer(ctx, proto.CloneOf(request))
		if err != nil {
			return err
		}
		received, err := io.Copy(w, transport.ChunkReader(stream.Recv))
		request.Offset += received
		return err
	}))
}

func (f attemptClient) UploadLayer(ctx context.Context, from blob.Source, layer blob.Digest) error {
	return f.agent.retry(ctx, "layer", func() error { return transport.UploadQuickly(ctx, f.agent.uploads, from, []blob.Digest{layer}) })
}

// asPermanent marks the coordinator's refusal of a job, which it would give on any node.
func asPermanent(err error) error {
	if refusal := status.Convert(err); refusal.Code() == codes.FailedPrecondition {
		return &job.PermanentError{Reason: refusal.Message()}
	}
	return err
}
