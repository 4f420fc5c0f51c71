package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/mask"
	"github.com/kiln/kiln/agent/internal/spool"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type attemptID struct {
	build        uint64
	job, attempt uint32
	started      int64
}

func idOf(ref *kilnv1.AttemptRef) attemptID {
	return attemptID{ref.GetBuildId(), ref.GetJob(), ref.GetAttempt(), ref.GetStarted()}
}

func (id attemptID) ref() *kilnv1.AttemptRef {
	return &kilnv1.AttemptRef{BuildId: id.build, Job: id.job, Attempt: id.attempt, Started: id.started}
}

// heldAttempt is an attempt whose result the coordinator does not have yet. The agent's lock guards it.
type heldAttempt struct {
	stop    context.CancelCauseFunc
	arrived time.Time
	visits  *job.Visits
	// trees are the trees whose blobs the attempt reads.
	trees []blob.Digest
}

func (a *agent) start(lifetime context.Context, assignment *kilnv1.Assignment) {
	id := idOf(assignment.GetAttempt())
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.attempts[id] != nil {
		return
	}
	running, stop := context.WithCancelCause(lifetime)
	visits := &job.Visits{}
	a.attempts[id] = &heldAttempt{stop: stop, arrived: time.Now(), visits: visits}
	a.running.Go(func() {
		defer stop(nil)
		defer visits.End()
		log := a.log.With(zap.Uint64("build", id.build), zap.String("job", assignment.GetJobName()))
		log.Info("job started", zap.String("owner", assignment.GetOwner()))
		if result, err := a.attempt(lifetime, running, assignment, visits); err != nil {
			log.Warn("the job's result was not taken", zap.String("error", status.Convert(err).Message()))
		} else {
			log.Info("job ended", zap.String("state", result.GetState().Word()), zap.String("reason", result.GetReason()))
		}
		a.mu.Lock()
		delete(a.attempts, id)
		a.lastBusy = time.Now()
		a.mu.Unlock()
		a.janitor.makeRoom(lifetime)
	})
}

func (a *agent) stop(id attemptID, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if attempt := a.attempts[id]; attempt != nil {
		attempt.stop(cause)
	}
}

// attempt runs a job under the context running. It reports under lifetime, which a cancel of the job does not end.
func (a *agent) attempt(lifetime, running context.Context, assignment *kilnv1.Assignment, visits *job.Visits) (*kilnv1.Result, error) {
	d := delivery{agent: a, ref: assignment.GetAttempt()}
	started := time.Now()
	if a.janitor.isFull() {
		if diskProblem := a.janitor.makeRoom(running); diskProblem != "" {
			a.letUnfitnessArrive(running)
			return d.giveUp(lifetime, errors.New(diskProblem))
		}
	}
	d.spool = spool.Create(a.spoolDir(), assignment.GetLogLimit(), mask.New(assignment.GetSecrets()))
	defer d.spool.Remove() //nolint:errcheck // The next start clears what stays.
	workspace, err := a.workspaces.Acquire(running, a.workspaceFor(assignment))
	if err != nil {
		return d.giveUp(lifetime, err)
	}
	defer func() {
		if err := workspace.Release(); err != nil {
			a.log.Warn("a workspace cannot be kept", zap.Error(err))
		}
	}()
	farm, awaitSharing := a.clientFor(running, assignment)
	d.job = &job.Job{Node: a.currentNode(), Assignment: assignment, Workspace: workspace, Spool: d.spool, Farm: farm, Started: started, Visits: visits}
	if assignment.GetRun() != nil {
		if d.job.Member, err = a.joinRun(running, d.job); err != nil {
			return d.giveUp(lifetime, err)
		}
		defer d.job.Member.Close()
		if !d.job.Member.IsFirst() {
			return followRun(running, d.job), nil
		}
	}
	var reporting sync.WaitGroup
	reporting.Go(func() { _ = d.report(lifetime) }) // What it fails to send, finish asks for again.
	result := d.job.Run(running)
	d.spool.End()
	reporting.Wait()
	awaitSharing()
	if a.diedWithAllocation(result) {
		workspace.Discard("the last build here ended with its allocation")
		return nil, errors.New("the allocation has ended")
	}
	result.Blameless = result.GetBlameless() || errors.Is(context.Cause(running), errShutdown) || a.janitor.isFull()
	if result.GetState() == kilnv1.State_STATE_ERRORED {
		a.examineAfterError(running, lifetime, workspace)
	} else if a.janitor.isFull() { // Before the result, which frees the slot for more work.
		a.janitor.makeRoom(lifetime)
	}
	defer a.keepIfFailed(lifetime, workspace, assignment, result)
	return d.finish(lifetime, result)
}

// examineAfterError checks the node before the result is sent, so that the job's next attempt does not meet the same error here.
func (a *agent) examineAfterError(running, lifetime context.Context, w *workspace.Workspace) {
	if a.janitor.isFull() {
		w.Empty("the node's disk was full")
	}
	a.janitor.makeRoom(lifetime)
	a.machineMonitor.checkMounts()
	a.machineMonitor.probeMachine(running) // It may have missed an SDK or a device that is still on offer.
	a.letUnfitnessArrive(running)
}

// letUnfitnessArrive delays a result while the node is unfit. Otherwise the coordinator could send the job straight back, and use up its attempts.
func (a *agent) letUnfitnessArrive(running context.Context) {
	if a.nodeStatus.whyUnfit() != "" {
		const headStart = 500 * time.Millisecond // That news takes another stream than the result.
		select {
		case <-time.After(headStart):
		case <-running.Done():
		}
	}
}

func (a *agent) workspaceFor(assignment *kilnv1.Assignment) workspace.Request {
	request := workspace.Request{Key: assignment.GetWorkspace(), Seed: assignment.GetSeedWorkspace(),
		Copyable: a.node.Sandbox.Enabled() && !assignment.GetSpec().GetClean()}
	if secrets := assignment.GetSecrets(); len(secrets) > 0 {
		hash := sha256.New()
		for _, secret := range secrets {
			fmt.Fprintf(hash, "%q=%q", secret.GetName(), secret.GetValue())
		}
		request.RecordsKey = hash.Sum(nil)
	}
	if repositories := assignment.GetSource().GetRepositories(); len(repositories) > 0 {
		request.Branch = string(repositories[0].GetBranch())
	}
	return request
}

// fetch downloads an attempt's source. If have names any tree, fetch also skips the blobs that recent jobs have downloaded.
func (a *agent) fetch(ctx context.Context, assignment *kilnv1.Assignment, have []blob.Digest) error {
	err := a.fetchTree(ctx, &kilnv1.FetchSourceRequest{Attempt: assignment.GetAttempt()}, assignment.GetSource().GetTree(), have)
	if history := assignment.GetSource().GetHistory(); err == nil && history != nil {
		return a.fetchTree(ctx, &kilnv1.FetchSourceRequest{Attempt: assignment.GetAttempt(), History: true}, history, have)
	}
	return err
}

func (a *agent) fetchTree(ctx context.Context, request *kilnv1.FetchSourceRequest, tree []byte, have []blob.Digest) error {
	root, err := blob.Parse(tree)
	if err != nil {
		return err
	}
	a.mu.Lock()
	if len(have) > 0 {
		have = slices.DeleteFunc(slices.Concat(have, a.recentTrees), blob.Digest.IsZero)
	}
	held := a.attempts[idOf(request.GetAttempt())]
	held.trees = slices.Concat(held.trees, have, []blob.Digest{root})
	a.mu.Unlock()
	if !slices.Contains(have, root) {
		request.HaveTrees = blob.Fields(have)
		if err := a.retry(ctx, "fetch", func() error { return a.receiveSource(ctx, request) }); err != nil {
			return err
		}
	}
	const remembered = 8
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.recentTrees, root) {
		a.recentTrees = append(a.recentTrees[max(0, len(a.recentTrees)-remembered+1):], root)
	}
	return nil
}

func (a *agent) receiveSource(ctx context.Context, request *kilnv1.FetchSourceRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.coordinator.FetchSource(ctx, request)
	if err != nil {
		return err
	}
	return a.blobs.Receive(transport.ChunkReader(stream.Recv), math.MaxInt64)
}
