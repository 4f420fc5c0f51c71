package agent

import (
	"context"
	"math"
	"sync"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// attemptClient makes the calls to the coordinator that one attempt's job needs.
type attemptClient struct {
	agent      *agent
	assignment *kilnv1.Assignment
	// background runs the calls that the job does not wait for, until the attempt is stopped.
	background func(work func(context.Context))
}

// clientFor returns the client for one attempt, and a function that waits for its background calls.
func (a *agent) clientFor(running context.Context, assignment *kilnv1.Assignment) (farm attemptClient, wait func()) {
	var group sync.WaitGroup
	return attemptClient{a, assignment, func(work func(context.Context)) { group.Go(func() { work(running) }) }}, group.Wait
}

func (f attemptClient) FetchSource(ctx context.Context, have ...blob.Digest) error {
	return f.agent.fetch(ctx, f.assignment, have)
}

func (f attemptClient) FetchUse(ctx context.Context, name string) error {
	request := &kilnv1.FetchSourceRequest{Attempt: f.assignment.GetAttempt(), Use: name}
	return f.agent.retry(ctx, "fetch", func() error { return f.agent.receiveSource(ctx, request) })
}

func (f attemptClient) ClaimAutogen(ctx context.Context, key blob.Digest) ([]*kilnv1.SharedAutogen, error) {
	reply, err := f.agent.coordinator.ClaimAutogen(ctx, &kilnv1.ClaimAutogenRequest{Attempt: f.assignment.GetAttempt(), Key: key[:]})
	return reply.GetOffers(), err
}

func (f attemptClient) FetchAutogen(ctx context.Context, key, outputs blob.Digest) error {
	if digests, err := f.agent.node.Trees.Blobs(outputs); err == nil && len(f.agent.blobs.Missing(digests)) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := f.agent.coordinator.FetchAutogen(ctx, &kilnv1.FetchAutogenRequest{Attempt: f.assignment.GetAttempt(), Key: key[:], Outputs: outputs[:]})
	if err != nil {
		return err
	}
	return f.agent.blobs.Receive(transport.ChunkReader(stream.Recv), math.MaxInt64)
}

func (f attemptClient) ShareAutogen(key blob.Digest, checkpoint *kilnv1.Checkpoint) {
	f.background(func(ctx context.Context) {
		request := &kilnv1.ShareAutogenRequest{Attempt: f.assignment.GetAttempt(), Key: key[:]}
		if checkpoint != nil && f.upload(ctx, blob.Digest(checkpoint.GetOutputs())) == nil {
			request.Checkpoint = checkpoint
		}
		// Other jobs wait for this call, so it is retried after a lost connection.
		err := f.agent.retry(ctx, "share", func() error {
			_, err := f.agent.coordinator.ShareAutogen(ctx, request)
			return err
		})
		if err != nil && ctx.Err() == nil {
			f.agent.log.Warn("autogen's result was not shared", zap.Error(err))
		}
	})
}

func (f attemptClient) upload(ctx context.Context, root blob.Digest) error {
	digests, err := f.agent.node.Trees.Blobs(root)
	if err == nil {
		digests, err = transport.FindMissing(ctx, f.agent.uploads, digests)
	}
	if err != nil {
		return err
	}
	return transport.Upload(ctx, f.agent.uploads, f.agent.blobs, digests)
}
