// Package slurm starts agents through Slurm, as the coordinator asks for them.
//
// A pool records only which clusters it has submitted to. Slurm's queue says which allocations there are, and the
// coordinator which are wanted, so a pool that starts again goes on where the last one stopped.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	syncInterval = 500 * time.Millisecond
	callTimeout  = 30 * time.Second
	// exitGrace is how long an agent that is no longer wanted has to exit by itself.
	exitGrace = 15 * time.Second
)

type pool struct {
	config      *Config
	log         *zap.Logger
	coordinator kilnv1.PoolServiceClient
	instance    string
	cluster     cluster
	state       stateDir

	// jobs are the jobs that Slurm's queue last showed, and those submitted since.
	jobs []*kilnv1.ClusterJob
	// ended are the finished jobs that have not been reported to the coordinator yet.
	ended []*kilnv1.ClusterJob
	// cancelAt has, by key, when an unwanted job is next cancelled.
	cancelAt map[string]time.Time
	// The pool polls Slurm often after a change, and less and less often while nothing changes.
	changedAt, lookedAt time.Time
}

// Run serves the coordinator that token names until ctx ends.
// It then cancels the pending allocations, and lets the running ones finish their jobs.
// It keeps trying while the coordinator or Slurm does not answer.
func Run(ctx context.Context, config *Config, token transport.Token, log *zap.Logger) error {
	conn, err := transport.Dial(token, "")
	if err != nil {
		return err
	}
	defer conn.Close()
	p := &pool{config: config, log: log, coordinator: kilnv1.NewPoolServiceClient(conn), cancelAt: map[string]time.Time{}, changedAt: time.Now()}
	if err := p.open(ctx, token); err != nil {
		return err
	}
	var said string
	for ticks := time.Tick(syncInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return p.close(context.WithoutCancel(ctx))
		}
		p.lookIfDue(ctx)
		err := p.sync(ctx, false)
		if !slices.Contains([]codes.Code{codes.OK, codes.Unavailable, codes.Internal, codes.Canceled, codes.DeadlineExceeded, codes.OutOfRange}, status.Code(err)) {
			return err
		}
		message := status.Convert(err).Message()
		if err != nil && ctx.Err() == nil && message != said {
			log.Warn("no answer from the coordinator; trying again", zap.String("error", message))
		}
		said = message
	}
}

func (p *pool) open(ctx context.Context, token transport.Token) error {
	if _, err := (&cluster{jobName: "kiln"}).jobs(ctx); err != nil { // Before this process replaces one that works.
		return fmt.Errorf("%w; run the pool where Slurm's commands work, as on a login node", err)
	}
	request := &kilnv1.OpenPoolRequest{MaxAllocations: int32(p.config.total)}
	for _, o := range p.config.offers {
		request.Offers = append(request.Offers, o.declaration())
	}
	reply, err := p.coordinator.OpenPool(ctx, request)
	if status.Code(err) == codes.Unavailable {
		return fmt.Errorf("cannot reach the coordinator at %s; check that it runs, or set KILN_SERVER to its address from here (%w)", token.Address, err)
	} else if err != nil {
		return err
	}
	// The name includes the CA, so that it differs from that of another farm's pool.
	p.instance, p.cluster.jobName = reply.GetPool().GetInstance(), fmt.Sprintf("kiln-%s-%x", reply.GetPool().GetName(), token.CAHash[:4])
	p.state = stateDir(filepath.Join(p.config.State, p.cluster.jobName))
	if err := makePrivate(string(p.state)); err != nil {
		return err
	}
	p.cluster.remotes = p.state.remotes()
	if err := p.look(ctx); err != nil {
		return fmt.Errorf("%w; if a cluster is gone for good, take it out of %s", err, p.state.remotesFile())
	}
	p.log.Info("pool open", zap.String("job_name", p.cluster.jobName), zap.Int("adopted", len(p.jobs)), zap.String("logs", string(p.state)))
	return nil
}

func (p *pool) close(ctx context.Context) error {
	if err := errors.Join(p.cluster.cancelPending(ctx), p.look(ctx)); err != nil {
		return err
	}
	if err := p.sync(ctx, true); err != nil {
		p.log.Warn("the coordinator was not told of the stop", zap.String("error", status.Convert(err).Message()))
	}
	p.log.Info("pool closed; its agents finish their jobs, and leave when they are idle", zap.Int("agents", len(p.jobs)))
	return nil
}

func (p *pool) lookIfDue(ctx context.Context) {
	if time.Since(p.lookedAt) < min(p.lookedAt.Sub(p.changedAt), time.Duration(p.config.poll)) {
		return
	}
	if err := p.look(ctx); err != nil && ctx.Err() == nil {
		p.log.Warn("no answer from Slurm; trying again", zap.Error(err))
	}
}

// look reads Slurm's queue. If that fails, it assumes that no job has ended.
func (p *pool) look(ctx context.Context) error {
	jobs, err := p.cluster.jobs(ctx)
	if p.lookedAt = time.Now(); err != nil {
		return err
	}
	for _, job := range p.jobs {
		if !hasKey(jobs, job.GetKey()) {
			first := p.jobs[slices.IndexFunc(p.jobs, func(other *kilnv1.ClusterJob) bool { return other.GetId() == job.GetId() })]
			job.Reason = p.state.lastLogLine(first.GetKey())
			p.ended = append(p.ended, job)
			delete(p.cancelAt, job.GetKey())
			p.log.Info("allocation ended", zap.String("offer", job.GetOffer()), zap.String("id", job.GetId()))
		}
	}
	p.jobs = jobs
	if err := p.state.tidy(jobs); err != nil {
		p.log.Warn("old files stay in the state directory", zap.Error(err))
	}
	return nil
}

// sync reports Slurm's jobs to the coordinator, and carries out the orders in its answer.
func (p *pool) sync(ctx context.Context, closing bool) error {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := p.coordinator.SyncPool(call, &kilnv1.SyncPoolRequest{Instance: p.instance, Jobs: p.jobs, Ended: p.ended, Closing: closing})
	if err != nil {
		return err
	}
	p.ended = nil
	p.cancel(ctx, reply.GetUnwanted())
	for orders := reply.GetOrders(); len(orders) > 0; {
		nodes := 1
		for nodes < len(orders) && orders[nodes].GetWithPrevious() {
			nodes++
		}
		p.submit(ctx, orders[:nodes])
		orders = orders[nodes:]
	}
	return nil
}
