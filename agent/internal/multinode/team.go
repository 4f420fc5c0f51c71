package multinode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// NodeFailure is another node's verdict on its own part, as when a setup line has failed there.
type NodeFailure struct {
	Node   string
	Result *kilnv1.Result
}

func (f *NodeFailure) Error() string { return "on " + f.Node + ", " + f.Result.GetReason() }

// Team is the first node's links to the others.
type Team struct {
	// Joined is true once a dismissed node has said that a shell was in its sandbox.
	Joined atomic.Bool

	// dismiss is closed to have the nodes stop.
	dismiss     chan struct{}
	dismissOnce sync.Once
	links       sync.WaitGroup
	// errors has, for each node, why its part has not passed.
	errors []error
	// stall is set if a link has once been silent for too long.
	stall atomic.Pointer[error]
}

// Gather links up with the other nodes, and returns when their sandboxes are running. What they print meanwhile goes to output.
// The context that it returns also ends if one of them is lost or fails. The caller must dismiss the team, even after an error.
func (m *Member) Gather(ctx context.Context, output *Output) (context.Context, *Team, error) {
	ctx, stop := context.WithCancelCause(ctx)
	t, ready := &Team{dismiss: make(chan struct{}), errors: make([]error, len(m.nodes))}, make(chan struct{}, len(m.nodes))
	for i := 1; i < len(m.nodes); i++ {
		t.links.Go(func() {
			if t.errors[i] = t.attend(m.lifetime, kilnv1.NewRunServiceClient(m.conns[i]), m.nodes[i].GetName(), output, ready); t.errors[i] != nil {
				stop(t.errors[i])
			}
		})
	}
	context.AfterFunc(m.lifetime, func() { stop(nil) })
	for range m.nodes[1:] {
		select {
		case <-ready:
		case <-ctx.Done():
		}
	}
	return ctx, t, context.Cause(ctx)
}

// attend returns nil if the node has done its part until it was dismissed.
func (t *Team) attend(ctx context.Context, client kilnv1.RunServiceClient, node string, output *Output, ready chan<- struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.Attend(ctx)
	if err != nil {
		return fmt.Errorf("%w; check that the nodes reach each other's addresses, on any port", lost(node, err))
	}
	var isReady atomic.Bool
	go func() {
		select {
		case <-t.dismiss:
			if _ = stream.CloseSend(); !isReady.Load() { // It would first finish its setup.
				cancel()
			}
		case <-ctx.Done():
		}
	}()
	log := output.From(node)
	defer log.Flush()
	for {
		since := time.Now()
		response, err := stream.Recv()
		if gap := time.Since(since); gap > longestGap && isReady.Load() {
			t.stall.Store(new(fmt.Errorf("%w for a while: nothing came from %s for %v", ErrOtherNode, node, gap.Round(time.Second))))
		}
		switch result := response.GetResult(); {
		case ctx.Err() != nil:
			return nil // The run has ended before it needed this node.
		case err != nil:
			return lost(node, err)
		case response.GetReady():
			isReady.Store(true)
			ready <- struct{}{}
		case result == nil:
			_, _ = log.Write(response.GetLog()) // The step reports a log that cannot be written.
		case result.GetState() == kilnv1.State_STATE_PASSED:
			t.Joined.CompareAndSwap(false, result.GetJoined())
			return nil
		case result.GetState() == kilnv1.State_STATE_FAILED:
			return &NodeFailure{node, result}
		default:
			return fmt.Errorf("%w: on %s, %s", ErrOtherNode, node, result.GetReason())
		}
	}
}

// Dismiss has the other nodes stop their processes, and waits until they have. It may be called more than once.
// It returns an error unless every node has done its part to the end. An error of the farm comes before a NodeFailure.
func (t *Team) Dismiss() error {
	t.dismissOnce.Do(func() { close(t.dismiss) })
	t.links.Wait()
	if i := slices.IndexFunc(t.errors, func(err error) bool { return errors.Is(err, ErrOtherNode) }); i >= 0 {
		return t.errors[i]
	}
	return cmp.Or(t.errors...)
}

// Stall returns an error if a node was out of touch for some seconds. A failure of the run then says nothing of its code.
func (t *Team) Stall() error { return *cmp.Or(t.stall.Load(), new(error)) }
