package multinode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/kiln/kiln/agent/internal/spool"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// follower is the side of the link that every node but the first has.
type follower struct {
	spool    *spool.Spool
	isLinked *atomic.Bool
	// dismissed is closed when the first node has asked this one to stop, and unlinked when the link has ended for any reason.
	dismissed, unlinked chan struct{}
	result              chan *kilnv1.Result
}

func newFollower(spool *spool.Spool) follower {
	return follower{spool, &atomic.Bool{}, make(chan struct{}), make(chan struct{}), make(chan *kilnv1.Result, 1)}
}

// Follow returns a context that also ends if the link to the first node breaks. So no process outlives a run that has lost that node.
func (m *Member) Follow(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-m.follower.unlinked:
		case <-m.lifetime.Done():
		}
		stop(fmt.Errorf("%w: the link to %s has broken", ErrOtherNode, m.nodes[0].GetName()))
	}()
	return ctx
}

// AwaitDismissal returns nil when the first node has no more use for this one.
func (m *Member) AwaitDismissal(ctx context.Context) error {
	select {
	case <-m.follower.dismissed:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Report gives the first node this one's result, after the rest of its spool, which must have ended.
// It returns once that is sent. If the first node has not linked up yet, it waits only until ctx ends.
func (m *Member) Report(ctx context.Context, result *kilnv1.Result) {
	m.follower.result <- result
	select {
	case <-m.follower.unlinked:
	case <-ctx.Done():
	}
}

func (s service) Attend(stream kilnv1.RunService_AttendServer) error {
	f := s.member.follower
	if s.member.IsFirst() || f.isLinked.Swap(true) {
		return errors.New("the node is linked already")
	}
	defer close(f.unlinked)
	go func() {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			close(f.dismissed)
		}
	}()
	offered, offset := s.member.offered, int64(0)
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		state, changed := f.spool.State()
		var err error
		if offset, err = f.sendLog(stream, offset, state.Size); err != nil {
			return err
		} else if state.Ended {
			return stream.Send(&kilnv1.AttendResponse{Message: &kilnv1.AttendResponse_Result{Result: <-f.result}})
		}
		select {
		case <-changed:
		case <-heartbeat.C:
			_ = stream.Send(&kilnv1.AttendResponse{})
		case <-offered:
			offered = nil
			_ = stream.Send(&kilnv1.AttendResponse{Message: &kilnv1.AttendResponse_Ready{Ready: true}}) // A failure ends the stream's context.
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func (f follower) sendLog(stream kilnv1.RunService_AttendServer, offset, end int64) (int64, error) {
	const chunkSize = 64 << 10
	for offset < end {
		start, data, err := f.spool.Read(offset, chunkSize)
		if err == nil {
			err = stream.Send(&kilnv1.AttendResponse{Message: &kilnv1.AttendResponse_Log{Log: data}})
		}
		if err != nil {
			return 0, err
		}
		offset = start + int64(len(data))
	}
	return offset, nil
}
