package farm

import (
	"crypto/rand"
	"sync"
	"time"

	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/pools"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Pools makes the changes that Slurm pools cause: it issues their tickets, and lets their nodes go.
// Package pools makes the decisions.
type Pools struct {
	farm *Farm
	// turn is held, outside the farm's lock, by whoever changes a pool or its tickets.
	// Pools are added and removed under both locks, and may be looked up under either.
	turn sync.Mutex
}

// Open stores the caller's offers and forgets the pool's past failures. From then on, only the caller may act as that pool.
func (ps *Pools) Open(caller *kilnv1.Token, request *kilnv1.OpenPoolRequest) (*kilnv1.Pool, error) {
	f := ps.farm
	record := &kilnv1.Pool{Name: caller.GetUser(), Offers: request.GetOffers(), MaxAllocations: request.GetMaxAllocations(), Instance: rand.Text()}
	if err := pools.CheckOffers(record.GetOffers()); err != nil {
		return nil, err
	}
	ps.turn.Lock()
	defer ps.turn.Unlock()
	if err := f.store.SavePool(record); err != nil {
		return nil, err
	}
	f.locked(func() { f.pools.Open(record, time.Now()) })
	f.log.Info("pool online", zap.String("pool", record.GetName()))
	return record, nil
}

// Offers returns the offers of all pools.
func (ps *Pools) Offers() (offers []*kilnv1.OfferStatus) {
	ps.farm.locked(func() { offers = ps.farm.pools.Offers() })
	return offers
}

// Remove forgets a pool that is offline. Its agents are let go, and their jobs queued again.
func (ps *Pools) Remove(name string) error {
	f := ps.farm
	ps.turn.Lock()
	defer ps.turn.Unlock()
	if p := f.pools.Get(name); p == nil {
		return refusal.New(refusal.NotFound, "no pool is named %q; 'kiln pool ls' lists them", name)
	} else if p.Online {
		return refusal.New(refusal.Unfit, "the pool %s is online; stop it first, or revoke its token", name)
	}
	if err := ps.revokeAllocations("the pool "+name+" was removed", f.tokens.Tickets(name)); err != nil {
		return err
	}
	if err := f.store.RemovePool(name); err != nil {
		return err
	}
	f.locked(func() { f.pools.Remove(name) })
	return nil
}

// farmState returns what package pools needs for a plan. The caller holds the farm's lock.
func (ps *Pools) farmState() pools.Farm {
	return pools.Farm{Demands: ps.farm.scheduler.Demands(), Node: func(name string) *pools.Node {
		n := ps.farm.nodes[name]
		if n == nil || n.session != nil && !n.session.reconciled {
			return nil
		}
		return &pools.Node{Name: name, Machine: n.record.GetMachine(), HasWorked: len(n.jobs) > 0 || !n.pool.lastJob.IsZero(), Checks: &n.pool.checks}
	}}
}
