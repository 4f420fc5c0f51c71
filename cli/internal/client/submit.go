package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Transfer is the progress of an upload, in bytes before compression, or of the coordinator's pull of images.
type Transfer struct {
	Done, Total int64
	// Pulling has the references of the images. It is empty for an upload.
	Pulling []string
}

// Offer is a call that either starts a build or returns the blobs that the coordinator lacks.
type Offer func(context.Context, *kilnv1.SubmitBuildRequest) (*kilnv1.SubmitBuildResponse, error)

// OfferBuild is the Offer of an ordinary build.
func (c *Client) OfferBuild(ctx context.Context, request *kilnv1.SubmitBuildRequest) (*kilnv1.SubmitBuildResponse, error) {
	return c.SubmitBuild(ctx, request)
}

// Submit sends what the coordinator lacks of a checkout, and queues its build. It returns a
// blob.MismatchError if a file has changed since the snapshot.
func (c *Client) Submit(ctx context.Context, offer Offer, request *kilnv1.SubmitBuildRequest, checkout *source.Checkout, progress func(Transfer)) (build *kilnv1.Build, err error) {
	request.IdempotencyKey, request.ReportPulls = rand.Text(), true
	err = c.withReconnect(ctx, func() error {
		// Asking about the edit is enough, unless the last build went to another farm, or this one has lost something.
		for _, candidates := range []func() []blob.Digest{checkout.Changed, checkout.Blobs, checkout.Blobs} {
			if build, err = offer.try(ctx, request, checkout, progress); build != nil || err != nil {
				return err
			}
			if err = c.send(ctx, checkout.Snapshot, candidates(), progress); err == nil && checkout.History != nil {
				err = c.send(ctx, checkout.History, checkout.History.Blobs(), progress)
			}
			if err != nil {
				return err
			}
		}
		if build, err = offer.try(ctx, request, checkout, progress); build == nil && err == nil {
			return errors.New("the coordinator keeps missing files that were sent; see its log")
		}
		return err
	})
	c.seen.noteNew(build)
	return build, err
}

// HasLost reports whether the coordinator lacks some of a checkout that it was sent.
func (c *Client) HasLost(ctx context.Context, checkout *source.Checkout) bool {
	missing, _ := transport.FindMissing(ctx, c, checkout.Blobs())
	return len(missing) > 0
}

// try makes the call until the build's images have been pulled. It returns no build while blobs are missing.
func (offer Offer) try(ctx context.Context, request *kilnv1.SubmitBuildRequest, checkout *source.Checkout, progress func(Transfer)) (*kilnv1.Build, error) {
	request.Source = checkout.Source()
	for context.Cause(ctx) == nil {
		// Ctrl-C does not interrupt a call, because cancelling needs the build's id.
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		reply, err := offer(lasting, request)
		cancel()
		if reply.GetNeedsHistory() {
			return nil, checkout.AddHistory(ctx, tree.DefaultLimit)
		} else if reply.GetPulling() == nil {
			return reply.GetBuild(), err
		}
		progress(transferOf(reply.GetPulling()))
	}
	return nil, context.Cause(ctx)
}

type sizedSource interface {
	blob.Source
	Size(blob.Digest) int64
}

func (c *Client) send(ctx context.Context, from sizedSource, candidates []blob.Digest, progress func(Transfer)) error {
	missing, err := transport.FindMissing(ctx, c, candidates)
	if err != nil {
		return err
	}
	counted := &countedSource{Source: from, progress: progress}
	for _, d := range missing {
		counted.upload.Total += from.Size(d)
	}
	return transport.Upload(ctx, c, counted, missing)
}

type countedSource struct {
	blob.Source
	upload   Transfer
	progress func(Transfer)
}

func (s *countedSource) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	content, size, err := s.Source.Open(d)
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(content, s), content}, size, err
}

func (s *countedSource) Write(p []byte) (int, error) {
	s.upload.Done += int64(len(p))
	s.progress(s.upload)
	return len(p), nil
}

// Retry queues a build again. A lost connection does not cause a second retry.
func (c *Client) Retry(ctx context.Context, request *kilnv1.RetryBuildRequest) (build *kilnv1.Build, err error) {
	request.IdempotencyKey = rand.Text()
	err = c.withReconnect(ctx, func() error {
		reply, err := c.RetryBuild(ctx, request)
		build = reply.GetBuild()
		return err
	})
	c.seen.noteNew(build)
	return build, err
}
