package farm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/pools"
	"github.com/kiln/kiln/server/internal/refusal"
)

// maxPreemptions is how often a job may lose its allocation without spending an attempt. After that, the job itself may be the cause.
const maxPreemptions = 10

// poolState is what the farm remembers of a node that a pool has started.
type poolState struct {
	// lastJob is when a job last ended there, and watchedFrom when this coordinator first saw the node.
	lastJob, watchedFrom time.Time
	checks               pools.Checks
}

func (n *node) allocation() *kilnv1.Allocation { return n.record.GetMachine().GetAllocation() }

// joiningNodeName prefixes the name of a pool's node with the pool's. Other nodes have no slash in their names, so a pool
// cannot take one over.
func joiningNodeName(caller *kilnv1.Token, name string) string {
	if ticket := caller.GetTicket(); ticket != nil {
		return ticket.GetPool() + "/" + name
	}
	return name
}

// setAllocation takes a machine's pool and offer from the agent's credential, and not from what the agent claims.
func setAllocation(caller *kilnv1.Token, machine *kilnv1.Machine) {
	claimed, ticket := machine.GetAllocation(), caller.GetTicket()
	machine.Allocation = nil
	if ticket != nil {
		machine.Allocation = &kilnv1.Allocation{Pool: ticket.GetPool(), Offer: ticket.GetOffer(), Id: claimed.GetId(), EndsAt: claimed.GetEndsAt()}
	}
}

// Run drains the pools' nodes before their time limits, and dismisses idle or silent ones, until ctx ends.
func (ps *Pools) Run(ctx context.Context) {
	f := ps.farm
	for ticks := time.Tick(time.Second); ; {
		select {
		case now := <-ticks:
			if err := ps.maintain(now); err != nil {
				f.log.Error("cannot let a pool's nodes go", zap.Error(err))
			}
		case <-ctx.Done():
			return
		}
	}
}

// maintain checks the pools' nodes in the same commit that places jobs, so a node is never dismissed while a job is being sent to it.
func (ps *Pools) maintain(now time.Time) error {
	f := ps.farm
	ps.turn.Lock()
	defer ps.turn.Unlock()
	if len(f.pools.Names()) == 0 {
		return nil
	}
	var dismissed, keys []string
	err := f.change(func(b *batch) error {
		f.pools.Expire(now.Add(-f.leases.length))
		for name, n := range f.nodes {
			if n.allocation() != nil && b.maintainPoolNode(n, now) {
				dismissed = append(dismissed, name)
			}
		}
		return nil
	})
	if err != nil || len(dismissed) == 0 {
		return err
	}
	for _, name := range f.pools.Names() {
		for key, token := range f.tokens.Tickets(name) {
			if slices.Contains(dismissed, token.GetNode()) {
				keys = append(keys, key)
			}
		}
	}
	return ps.removeNodes(dismissed, keys)
}

// maintainPoolNode drains a pool's node that is near its time limit, and dismisses one that is idle or gone. It reports whether it dismissed the node.
func (b *batch) maintainPoolNode(n *node, now time.Time) bool {
	f, name, end := b.farm, n.record.GetName(), n.allocation().GetEndsAt()
	p := f.pools.Get(n.allocation().GetPool())
	if p == nil {
		b.dismiss(n, "its pool was removed")
		return true
	}
	offer := p.Offer(n.allocation().GetOffer())
	if n.pool.watchedFrom.IsZero() {
		n.pool.watchedFrom = now
	}
	if end != nil && end.AsTime().Sub(now) < offer.GetDrain().AsDuration() && b.nodeRecord(name).GetDrain() == nil {
		b.setDrain(n, &kilnv1.Drain{Reason: "its allocation is near its time limit", Since: timestamppb.New(now)})
	}
	drain, idleFor := b.nodeRecord(name).GetDrain(), min(now.Sub(n.pool.watchedFrom), now.Sub(n.pool.lastJob))
	var fault string
	switch {
	// Expire waits while no agent at all is heard. An allocation that is over will not be heard again.
	case n.session == nil && now.After(f.leases.end(n)) && (len(n.jobs) == 0 || end != nil && now.After(end.AsTime())):
		fault = "its agent is gone"
	case n.session == nil, len(n.jobs) > 0, n.shells > 0, drain == nil && idleFor < offer.GetIdle().AsDuration():
		return false
	case n.session.obstacle != "":
		fault = fmt.Sprintf("it takes no work (%.500s)", n.session.obstacle)
	case drain != nil && n.pool.lastJob.IsZero():
		fault = "it was drained before its first job (" + drain.GetReason() + ")"
	}
	if fault != "" {
		p.NoteWasted(offer.GetName(), name+": "+fault, now)
	}
	b.dismiss(n, cmp.Or(fault, "it is idle"))
	return true
}

// dismiss ends a pool's node's session for good, and takes its jobs back.
func (b *batch) dismiss(n *node, reason string) {
	name := n.record.GetName()
	b.farm.endSession(n, refusal.New(refusal.Unauthenticated, "%s is let go: %s", name, reason))
	b.requeueJobs(n, reason, b.jobsOn(n))
	b.afterCommit(func() { b.farm.log.Info("node let go", zap.String("node", name), zap.String("reason", reason)) })
}

// requeueJobs queues an allocation's jobs again. It spends no attempt, unless further allocations would end the same way.
func (b *batch) requeueJobs(n *node, reason string, jobs []*job) {
	const clockSkew = 10 * time.Second
	now := time.Now()
	for _, j := range jobs {
		record, end := b.record(j), n.allocation().GetEndsAt()
		ran, length := now.Sub(record.LastAttempt().GetStartedAt().AsTime()), end.AsTime().Sub(n.record.GetJoinedAt().AsTime())
		switch timeIsUp := end != nil && now.Add(clockSkew).After(end.AsTime()); {
		case timeIsUp && ran > length-length/10:
			b.abandon(fmt.Sprintf("it did not end within a whole allocation of %v; give the pool's offer more time", length.Round(time.Minute)), j)
		case preemptions(record) >= maxPreemptions:
			b.abandon(reason, j)
		case timeIsUp:
			b.preempt("its allocation has reached its time limit", j)
		default:
			b.preempt(reason, j)
		}
	}
}

func preemptions(record *kilnv1.Job) (count int) {
	for _, attempt := range record.GetAttempts() {
		if attempt.GetPreempted() != "" {
			count++
		}
	}
	return count
}
