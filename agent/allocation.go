package agent

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Allocation describes the cluster job in which a pool has started this agent.
type Allocation struct {
	ID     string
	EndsAt time.Time
	// Idle is how long the coordinator keeps a node that has no job.
	Idle time.Duration
}

// message omits the pool and the offer, because the coordinator knows them from the agent's credential.
func (l *Allocation) message() *kilnv1.Allocation {
	if l == nil {
		return nil
	}
	return &kilnv1.Allocation{Id: l.ID, EndsAt: timestamppb.New(l.EndsAt)}
}

// runInAllocation runs the agent until the coordinator releases the node, or until the node has been idle for too long without being released.
func (a *agent) runInAllocation(ctx context.Context) error {
	a.lastBusy, a.leaving = time.Now(), make(chan struct{})
	wanted, giveUp := context.WithCancel(ctx)
	defer giveUp()
	idleLimit := a.config.Allocation.Idle + time.Minute
	go func() {
		a.awaitIdleness(wanted, idleLimit)
		giveUp()
	}()
	err := a.run(wanted)
	switch {
	case wanted.Err() != nil && ctx.Err() == nil:
		return fmt.Errorf("no word from the coordinator for %v; check that the compute nodes can reach it, or set server in the pool's file", idleLimit)
	case status.Code(err) == codes.Unauthenticated:
		a.log.Info("the coordinator has let this node go")
		return nil
	}
	return err
}

// awaitIdleness returns when the agent has held no attempt or shell for so long, or when ctx ends.
func (a *agent) awaitIdleness(ctx context.Context, idleLimit time.Duration) {
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		a.mu.Lock()
		idle := len(a.attempts)+a.openShells == 0 && time.Since(a.lastBusy) > idleLimit
		a.mu.Unlock()
		if idle {
			return
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// endAllocation asks the coordinator to queue the node's jobs again. If the call fails, the pool tells the coordinator later.
func (a *agent) endAllocation(ctx context.Context, conn *grpc.ClientConn) {
	if a.config.Allocation == nil {
		return
	}
	close(a.leaving)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := kilnv1.NewPoolServiceClient(conn).EndAllocation(ctx, &kilnv1.EndAllocationRequest{})
	if err != nil && status.Code(err) != codes.Unauthenticated {
		a.log.Warn("the coordinator was not told that the allocation ends", zap.String("error", status.Convert(err).Message()))
	}
}

// diedWithAllocation reports whether the end of the allocation caused a result.
// A cluster signals a job's processes together with the agent, so a step can fail a moment before the agent knows why.
func (a *agent) diedWithAllocation(result *kilnv1.Result) bool {
	if a.config.Allocation == nil || result.GetState() == kilnv1.State_STATE_PASSED {
		return false
	}
	select {
	case <-a.leaving:
		return true
	case <-time.After(time.Second):
		return false
	}
}
