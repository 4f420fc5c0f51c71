package farm

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/pools"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Sync compares what a pool's cluster holds with its tickets, and with what the queue needs.
// This one comparison recovers from a restart of either side, a lost answer and a cancelled allocation.
func (ps *Pools) Sync(caller *kilnv1.Token, request *kilnv1.SyncPoolRequest) (*kilnv1.SyncPoolResponse, error) {
	f := ps.farm
	ps.turn.Lock()
	defer ps.turn.Unlock()
	name, now := caller.GetUser(), time.Now()
	p := f.pools.Get(name)
	if p == nil {
		return nil, refusal.New(refusal.Stale, "the pool %s was removed", name)
	} else if p.Instance() != request.GetInstance() {
		return nil, refusal.New(refusal.Stale, "another process has taken over as the pool %s", name)
	}
	valid := f.tokens.Tickets(name)
	gone := maps.Clone(valid)
	for _, job := range request.GetJobs() {
		delete(gone, job.GetKey())
	}
	f.locked(func() { f.pools.TakeReport(p, request, valid, now) })
	if err := ps.revokeAllocations("its allocation has ended", gone); err != nil {
		return nil, err
	}
	var wanted []pools.Order
	var surplus []string
	if !request.GetClosing() {
		f.locked(func() { wanted, surplus = f.pools.Plan(p, valid, ps.farmState(), now) })
	}
	orders, err := ps.issueOrders(name, wanted)
	if err = errors.Join(err, f.tokens.RevokeTickets(surplus...)); err != nil {
		return nil, err
	}
	reply := &kilnv1.SyncPoolResponse{Orders: orders, Unwanted: surplus}
	for _, job := range request.GetJobs() {
		if valid[job.GetKey()] == nil {
			reply.Unwanted = append(reply.Unwanted, job.GetKey())
		}
	}
	return reply, nil
}

// issueOrders returns an order, with a ticket, for each node of the wanted allocations.
func (ps *Pools) issueOrders(pool string, wanted []pools.Order) ([]*kilnv1.Order, error) {
	var offers []string
	var withPrevious []bool
	for _, allocation := range wanted {
		for i := range allocation.Nodes {
			offers, withPrevious = append(offers, allocation.Offer), append(withPrevious, i > 0)
		}
	}
	orders, err := ps.farm.tokens.IssueTickets(pool, offers)
	for i, order := range orders {
		order.WithPrevious = withPrevious[i]
	}
	return orders, err
}

// revokeAllocations ends allocations: their jobs are queued again, and their nodes and tokens forgotten. The caller holds turn.
func (ps *Pools) revokeAllocations(reason string, void pools.Tickets) error {
	f := ps.farm
	if len(void) == 0 {
		return nil
	}
	var nodes []string
	err := f.change(func(b *batch) error {
		for _, token := range void {
			if n := f.nodes[token.GetNode()]; n != nil {
				b.dismiss(n, reason)
				nodes = append(nodes, token.GetNode())
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return ps.removeNodes(nodes, slices.Collect(maps.Keys(void)))
}

// removeNodes removes nodes that have been dismissed, and the tickets of these keys.
func (ps *Pools) removeNodes(nodes, keys []string) error {
	f := ps.farm
	err := f.tokens.RevokeTickets(keys...)
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = f.RemoveNode(nodes[i])
		if errtype.Is[*refusal.Error](err) {
			err = nil // Its agent came back just now, and will be turned away. The node then goes as a silent one.
		}
	}
	return err
}

// EndAllocation handles an agent's report that the cluster is reclaiming its node.
func (ps *Pools) EndAllocation(caller *kilnv1.Token) error {
	ps.turn.Lock()
	defer ps.turn.Unlock()
	return ps.revokeAllocations(pools.Reclaimed, pools.Tickets{caller.GetTicket().GetKey(): caller})
}
