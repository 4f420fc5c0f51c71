package client

import (
	"context"
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Packer packs the git history of a build's repositories.
type Packer func(ctx context.Context, wanted []*kilnv1.Repository) (*tree.Snapshot, error)

// OfferToSendHistory sends a build's git history if one of its jobs asks for it. It returns when there is no more need, or ctx ends.
// It reports no error: a job that gets no history ends with the reason, and an older coordinator never asks.
func (c *Client) OfferToSendHistory(ctx context.Context, build uint64, pack Packer) {
	for {
		err := c.answerOffer(ctx, &kilnv1.OfferHistoryRequest{Id: build}, pack, func(Transfer) {})
		if status.Code(err) != codes.Unavailable || !c.awaitReady(ctx) {
			return
		}
	}
}

// SendHistory sends a build's git history at once, unless the coordinator has it or the build's tree is not in git.
func (c *Client) SendHistory(ctx context.Context, build uint64, pack Packer, progress func(Transfer)) error {
	return c.answerOffer(ctx, &kilnv1.OfferHistoryRequest{Id: build, AtOnce: true}, pack, progress)
}

func (c *Client) answerOffer(ctx context.Context, offer *kilnv1.OfferHistoryRequest, pack Packer, progress func(Transfer)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.OfferHistory(ctx, offer)
	if err != nil {
		return err
	}
	wanted, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	history, err := pack(ctx, wanted.GetRepositories())
	if err == nil {
		err = c.supply(ctx, offer.GetId(), history, progress)
	}
	if err != nil && status.Code(err) != codes.Unavailable {
		failure := strings.ToValidUTF8(status.Convert(err).Message(), "?")
		_, _ = c.SupplyHistory(ctx, &kilnv1.SupplyHistoryRequest{Id: offer.GetId(), Failure: failure}) // Without it, the job's error says less.
	}
	return err
}

func (c *Client) supply(ctx context.Context, build uint64, history *tree.Snapshot, progress func(Transfer)) error {
	if err := c.send(ctx, history, history.Blobs(), progress); err != nil {
		return err
	}
	reply, err := c.SupplyHistory(ctx, &kilnv1.SupplyHistoryRequest{Id: build, History: history.Root[:]})
	if len(reply.GetMissing()) > 0 {
		return errors.New("the coordinator misses files that were sent; see its log")
	}
	return err
}
