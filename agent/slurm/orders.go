package slurm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// submit asks Slurm for one allocation, with a node for each order. A refusal is reported to the coordinator, which decides when to try again.
func (p *pool) submit(ctx context.Context, orders []*kilnv1.Order) {
	offer := orders[0].GetOffer()
	id, err := p.sbatch(ctx, orders)
	p.changedAt = time.Now()
	for _, order := range orders {
		if job := (&kilnv1.ClusterJob{Offer: offer, Key: order.GetKey(), Id: id, Pending: true}); err != nil {
			job.Reason, p.ended = err.Error(), append(p.ended, job)
		} else {
			p.jobs = append(p.jobs, job)
		}
	}
	if err != nil {
		p.log.Warn("allocation refused", zap.String("offer", offer), zap.Error(err))
	} else {
		p.log.Info("allocation submitted", zap.String("offer", offer), zap.String("id", id), zap.Int("nodes", len(orders)))
	}
}

func (p *pool) sbatch(ctx context.Context, orders []*kilnv1.Order) (id string, err error) {
	i := slices.IndexFunc(p.config.offers, func(o *offer) bool { return o.name == orders[0].GetOffer() })
	if i < 0 {
		return "", fmt.Errorf("the pool has no offer %q", orders[0].GetOffer())
	}
	o := p.config.offers[i]
	var keys, ticketFiles []string
	for _, order := range orders {
		file, err := p.state.issue(order.GetKey(), ticket{Token: order.GetToken(), Idle: time.Duration(o.idle), Time: time.Duration(o.time)})
		if err != nil {
			return "", err
		}
		keys, ticketFiles = append(keys, order.GetKey()), append(ticketFiles, file)
	}
	var flags []string
	if p.config.TokenFile != "" {
		flags = append(flags, "--hide", p.config.TokenFile)
	}
	if p.config.server != "" {
		flags = append(flags, "--server", p.config.server)
	}
	known := len(p.cluster.remotes)
	id, err = p.cluster.submit(ctx, o.name, keys, o.request(len(keys)), string(p.state), o.script(ticketFiles, flags...))
	if len(p.cluster.remotes) > known {
		if err := p.state.saveRemotes(p.cluster.remotes); err != nil {
			p.log.Warn("a restart of the pool will not find its jobs on another cluster", zap.Error(err))
		}
	}
	return id, err
}

// cancel ends the unwanted jobs. It cancels a pending job at once, and a running one only if its agent does not exit by itself.
func (p *pool) cancel(ctx context.Context, unwanted []string) {
	var jobs []*kilnv1.ClusterJob
	var ids []string
	now := time.Now()
	for _, job := range p.jobs {
		isNeeded := func(other *kilnv1.ClusterJob) bool {
			return other.GetId() == job.GetId() && !slices.Contains(unwanted, other.GetKey())
		}
		if slices.ContainsFunc(p.jobs, isNeeded) { // It, or another node of its allocation.
			continue
		}
		due, known := p.cancelAt[job.GetKey()]
		if known && now.Before(due) {
			continue
		}
		p.cancelAt[job.GetKey()], p.changedAt = now.Add(exitGrace), now
		if known || job.GetPending() {
			jobs, ids = append(jobs, job), append(ids, job.GetId())
		}
	}
	if len(ids) == 0 {
		return
	}
	p.log.Info("cancelling allocations that are not needed", zap.Strings("ids", ids))
	if err := p.cluster.cancel(ctx, jobs); err != nil {
		p.log.Warn("they were not cancelled; trying again", zap.Error(err))
	}
}
