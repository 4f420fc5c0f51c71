package slurm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// submit asks Slurm for an allocation. A refusal is reported to the coordinator, which decides when to try again.
func (p *pool) submit(ctx context.Context, order *kilnv1.Order) {
	job := &kilnv1.ClusterJob{Offer: order.GetOffer(), Key: order.GetKey(), Pending: true}
	id, err := p.sbatch(ctx, job, order.GetToken())
	if p.changedAt = time.Now(); err != nil {
		job.Reason = err.Error()
		p.ended = append(p.ended, job)
		p.log.Warn("allocation refused", zap.String("offer", job.GetOffer()), zap.Error(err))
		return
	}
	job.Id = id
	p.jobs = append(p.jobs, job)
	p.log.Info("allocation submitted", zap.String("offer", job.GetOffer()), zap.String("id", id))
}

func (p *pool) sbatch(ctx context.Context, job *kilnv1.ClusterJob, token string) (id string, err error) {
	i := slices.IndexFunc(p.config.offers, func(o *offer) bool { return o.name == job.GetOffer() })
	if i < 0 {
		return "", fmt.Errorf("the pool has no offer %q", job.GetOffer())
	}
	o := p.config.offers[i]
	ticketFile, err := p.state.issue(job.GetKey(), ticket{Token: token, Idle: time.Duration(o.idle), Time: time.Duration(o.time)})
	if err != nil {
		return "", err
	}
	var flags []string
	if p.config.TokenFile != "" {
		flags = append(flags, "--hide", p.config.TokenFile)
	}
	if p.config.server != "" {
		flags = append(flags, "--server", p.config.server)
	}
	known := len(p.cluster.remotes)
	id, err = p.cluster.submit(ctx, job, o.request(), string(p.state), o.script(ticketFile, flags...))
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
		if !slices.Contains(unwanted, job.GetKey()) {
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
