// Package job runs one attempt: it updates a workspace, takes it through the steps, and collects what they made.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/images"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/outputs"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/spool"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const timingsMemo = "pace"

// Job is one attempt.
type Job struct {
	Node       *Node
	Assignment *kilnv1.Assignment
	Workspace  *workspace.Workspace
	Spool      *spool.Spool
	Farm       Farm
	// Member is nil unless the job is this node's part in a run.
	Member *multinode.Member
	Visits *Visits
	// Started is when the attempt arrived.
	Started time.Time
	// Outputs can be read from the end of Run until the workspace is released.
	Outputs outputs.Collection

	// env has only the job's directories. Each pass makes a copy with SDKs and variables.
	env      jobenv.Env
	log      *joblog.Log
	timings  joblog.Timings
	overhead overhead
	watcher  *resources.Watcher
	result   *kilnv1.Result
	// images stay on the node until Run returns.
	images []*images.Held
	// hasRunProcess is true once one of the job's own processes has been started.
	hasRunProcess bool
}

// Run returns the job's result.
func (j *Job) Run(ctx context.Context) *kilnv1.Result {
	j.env = jobenv.New(&j.Node.Node, j.Assignment, j.Workspace.Dirs)
	j.result = &kilnv1.Result{Sdks: j.Assignment.GetSdks(), Prefix: j.env.Places.Prefix}
	if j.Assignment.GetImage() == nil {
		j.result.Toolchain = j.Node.Machine.GetTools()
	}
	j.log, j.timings = j.newLog(), joblog.Timings{Started: j.Started, Until: j.env.Spec.GetUntil()}
	j.timings.Load(j.Workspace.Memo(timingsMemo))
	running, stop := context.WithCancelCause(ctx)
	memory := resources.WatchMemory()
	j.watcher = &resources.Watcher{Disk: j.Node.Disk}
	go j.watcher.Run(running, func(shortage error) { stop(invalidStepError(shortage)) })
	last, err := j.build(running)
	stop(nil)
	j.closeToShells(last)
	err = j.failureOfTree(err)
	j.Workspace.MarkClosing()
	j.result.Overhead = j.overhead.record()
	var upload stopwatch
	if err == nil || verdict.IsFailure(err) {
		stop := upload.start()
		err = j.finish(ctx, last, err, memory)
		stop()
	}
	j.result.Overhead.Upload = durationpb.New(upload.total)
	j.conclude(ctx, last, err)
	j.result = proto.CloneOf(j.result) // It has parts of the node's own description.
	j.Spool.Mask.Message(j.result)
	for _, image := range j.images {
		image.Release()
	}
	return j.result
}

// finish diagnoses the verdict and collects the outputs. Either can still change the verdict.
func (j *Job) finish(ctx context.Context, p *pass, err error, memory resources.Memory) error {
	p.inspector.Conclude(ctx, err, p.stopped)
	if nodeErr := j.failureOfNode(err, memory); nodeErr != nil {
		return nodeErr
	}
	collectErr := j.failureOfTree(j.collect(ctx, p, err == nil))
	if err == nil && verdict.IsFailure(collectErr) {
		p.inspector.Conclude(ctx, collectErr, nil)
	}
	return cmp.Or(err, collectErr)
}

func (j *Job) newLog() *joblog.Log {
	env := j.env
	log := joblog.New(j.Spool, diagnose.Options{Rules: j.Node.Rules, Source: env.Places.Source, Arch: cmp.Or(j.Assignment.GetEmulate(), j.Node.Machine.GetArch()),
		Exists: func(path string) bool { return env.Delivered(path) != 0 }})
	for _, sdk := range j.Assignment.GetSdks() {
		log.Watch(sdk.GetPath())
	}
	for _, use := range j.Assignment.GetUses() {
		log.Watch(use.GetPrefix())
	}
	return log
}

// build runs the steps, and returns the last pass through them, even if that ended early.
func (j *Job) build(ctx context.Context) (*pass, error) {
	p := j.newPass()
	if j.env.System.Commands == nil {
		return p, fmt.Errorf("this agent does not know the build system %q; upgrade it", j.env.Spec.GetSystem())
	}
	if exposure := describe.Exposure(j.Node.Machine); exposure != "" {
		j.log.Notef("this job runs %s", exposure)
	}
	if j.env.Spec.GetClean() {
		j.Workspace.Discard("the build is a clean one")
	}
	if err := j.Farm.FetchSource(ctx, j.Workspace.Tree()); err != nil {
		return p, cmp.Or(context.Cause(ctx), fmt.Errorf("fetching the tree: %w", err))
	}
	j.overhead.sync.total = time.Since(j.Started)
	release, err := j.holdDevices(ctx)
	if err != nil {
		return p, err
	}
	defer release()
	const maxLateMounts = 10
	for lateMounts := 0; ; p = j.newPass() {
		edits, err := j.updateWorkspace(ctx)
		if err != nil {
			return p, fmt.Errorf("preparing the workspace: %w", err)
		}
		j.timings.FromNothing = j.Workspace.WhyNew() != ""
		err = p.run(ctx, edits)
		missing, _ := errors.AsType[*missingMountError](err)
		switch need, _ := errors.AsType[*gitdir.NeedsHistoryError](err); {
		case missing != nil && !missing.IsDead && lateMounts < maxLateMounts:
			lateMounts++
			j.Workspace.Discard(missing.Error())
			j.log.Notef("%v, so the build starts again from nothing", missing)
		case need != nil:
			if err := j.fetchHistory(ctx, need); err != nil {
				return p, err
			}
		case errors.Is(err, warm.ErrDiscarded) && !j.timings.FromNothing:
			j.log.Notef("%v, so the build starts again from nothing", err)
		default:
			return p, err
		}
	}
}

func (j *Job) updateWorkspace(ctx context.Context) ([]tree.Change, error) {
	defer j.overhead.sync.start()()
	edits, err := j.Workspace.Update(j.Assignment.GetSource())
	// The blobs here are a cache. If one is lost or damaged, all are fetched anew.
	if errtype.Is[*blob.MismatchError](err) || errors.Is(err, fs.ErrNotExist) {
		if err = j.Farm.FetchSource(ctx); err == nil {
			edits, err = j.Workspace.Update(j.Assignment.GetSource())
		}
	}
	return edits, err
}

func (j *Job) collect(ctx context.Context, p *pass, hasPassed bool) error {
	leftOut := slices.ContainsFunc(j.result.GetFindings(), func(f *kilnv1.Finding) bool { return f.GetKind() == finding.FeatureMissing })
	request := outputs.Request{Env: j.env, Notef: j.log.Notef, Record: &kilnv1.Record{Defines: p.inspector.Defines(), Warnings: p.warnings}, Tests: p.tests,
		Mask: j.Spool.Mask, WithPublished: hasPassed && j.env.Spec.GetUntil() == "" && j.Member == nil,
		WithConfigureLogs: leftOut || p.inspector.FailedStep().GetName() == recipe.StepConfigure}
	if request.CompileCommands = p.inspector.CompileCommands(); request.CompileCommands != nil {
		request.Headers = p.inspector.GeneratedHeaders(request.CompileCommands)
	}
	if p.inspector.Installed {
		request.Staged = new(j.Workspace.Staged())
	}
	return j.Outputs.Collect(ctx, request, j.result)
}

func (j *Job) conclude(ctx context.Context, p *pass, err error) {
	for _, step := range j.result.GetSteps() {
		if step.GetState() == kilnv1.StepState_STEP_STATE_PENDING {
			step.State = kilnv1.StepState_STEP_STATE_SKIPPED
		}
	}
	j.result.State = verdict.StateFor(err)
	if err != nil {
		j.result.Reason = strings.ToValidUTF8(err.Error(), "?")
		j.log.Notef("%s: %v", j.result.GetState().Word(), err)
	}
	if j.result.GetState() == kilnv1.State_STATE_ERRORED {
		j.Workspace.Discard("the last build here erred")
		_, refused := status.FromError(err)
		j.result.Permanent = isPermanent(err)
		j.result.Blameless = refused || j.result.GetPermanent() || j.isNodeBlameless(ctx, err)
	} else {
		p.saveManifest()
	}
	if timings := j.timings.Save(j.result.GetSteps()); timings != nil {
		j.Workspace.SetMemo(timingsMemo, timings)
	}
	j.result.LogSize = j.Spool.Size()
}
