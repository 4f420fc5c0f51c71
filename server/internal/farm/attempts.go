package farm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

const maxAttempts = 3

var errStale = refusal.New(refusal.Stale, "this attempt is over, or is not this node's")

// runningJob returns the job of an attempt that is running on node, or nil.
func (f *Farm) runningJob(node string, ref *kilnv1.AttemptRef) *job {
	b := f.builds[ref.GetBuildId()]
	if b == nil || int(ref.GetJob()) >= len(b.jobs) {
		return nil
	}
	j := b.jobs[ref.GetJob()]
	if last := j.record.LastAttempt(); !slices.Contains(j.nodes, f.nodes[node]) || last.GetNumber() != ref.GetAttempt() ||
		ref.GetStarted() != 0 && ref.GetStarted() != last.GetStartedAt().AsTime().UnixNano() {
		return nil
	}
	return j
}

// Attempt is an agent's handle on one of its running attempts. After the attempt ends, every method returns an error.
type Attempt struct {
	farm *Farm
	node string
	ref  *kilnv1.AttemptRef
	log  *store.Log
	// job is as the node sees it.
	job *kilnv1.Job
	// recipe is the name under which the history of failures is kept.
	recipe string
	ended  <-chan struct{}
}

// Attempt returns the handle on an attempt. It fails unless the attempt is running on the caller's node.
func (f *Farm) Attempt(caller *kilnv1.Token, ref *kilnv1.AttemptRef) (*Attempt, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.runningJob(caller.GetNode(), ref)
	if j == nil {
		return nil, errStale
	}
	return &Attempt{f, caller.GetNode(), ref, j.log, j.onNode(caller.GetNode()), j.build.header.GetRecipeName(), j.ended}, nil
}

// LogSize returns the offset from which the agent should continue to send the log.
func (a *Attempt) LogSize() int64 { return a.log.Size() }

// AppendLog adds output. It takes no lock of the farm's.
func (a *Attempt) AppendLog(chunk *kilnv1.LogChunk) error {
	if !a.isFirst() {
		return errStale
	} else if err := a.farm.content.CheckRoom(); err != nil {
		return err
	}
	err := a.log.Append(chunk)
	if errors.Is(err, fs.ErrClosed) {
		return errStale
	}
	return err
}

// SendSource sends the blobs of the attempt's tree, or of its history, that the trees in have lack.
func (a *Attempt) SendSource(history bool, have []blob.Digest, send func([]byte) error) error {
	source, err := a.farm.store.Source(a.ref.GetBuildId())
	if err != nil {
		return err
	} else if history {
		roots, _ := content.ParseRoots(source.GetHistory()) // It has been accepted before.
		return a.farm.content.SendTrees(roots, have, send)
	}
	return a.farm.content.SendTrees([]blob.Digest{blob.Digest(source.GetTree())}, have, send)
}

// SendUse sends the blobs of what the attempt uses under a name.
func (a *Attempt) SendUse(name string, have []blob.Digest, send func([]byte) error) error {
	for _, use := range a.job.GetUses() {
		if use.GetName() == name {
			return a.farm.content.SendTrees([]blob.Digest{blob.Digest(use.GetInstalledTree())}, have, send)
		}
	}
	return refusal.New(refusal.NotFound, "this attempt uses nothing named %q", name)
}

// Progress shows how far the attempt has come. It is not stored: after a restart the agent sends it again.
func (a *Attempt) Progress(result *kilnv1.Result) error {
	// Only Finish may name trees, which it verifies.
	result.State, result.InstalledTree, result.ArtifactTree, result.RecordTree = running, nil, nil, nil
	forecastChanged, err := a.show(result)
	if forecastChanged {
		a.farm.dispatch()
	}
	return err
}

// show publishes the progress to watchers. It reports whether the progress may end another job's wait for this node.
func (a *Attempt) show(result *kilnv1.Result) (bool, error) {
	f := a.farm
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.runningJob(a.node, a.ref)
	if j == nil || !a.isFirst() {
		return false, errStale
	}
	before := j.record.LastAttempt().GetResult().GetExpectedDuration()
	j.record = proto.CloneOf(j.record)
	j.record.LastAttempt().Result = result
	j.build.changed.Notify()
	if proto.Equal(before, result.GetExpectedDuration()) {
		return false, nil
	}
	f.scheduler.Expect(j.id(), a.node, expectedEnd(j.record))
	return f.awaited(a.node), nil
}

// Finish records the result, once its log and its trees are on disk.
func (a *Attempt) Finish(result *kilnv1.Result) (*kilnv1.FinishResponse, error) {
	if state := result.GetState(); !state.Ended() || state >= skipped {
		return nil, refusal.New(refusal.Invalid, "%s is not a result", state.Word())
	} else if !a.isFirst() {
		return &kilnv1.FinishResponse{}, a.giveUpRun(result)
	}
	roots, err := content.ParseRoots(result.GetInstalledTree(), result.GetArtifactTree(), result.GetRecordTree())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	defer a.farm.content.HoldSweep()()
	reply := &kilnv1.FinishResponse{LogIncomplete: a.log.Size() < result.GetLogSize()}
	for _, root := range roots {
		missing, err := a.farm.content.Missing(root)
		if err != nil {
			return nil, err
		}
		reply.Missing = append(reply.Missing, blob.Fields(missing)...)
	}
	if reply.GetLogIncomplete() || len(reply.GetMissing()) > 0 {
		return reply, nil
	}
	if err := a.log.Sync(); err != nil {
		return nil, err
	}
	a.compareWithHistory(result)
	return reply, a.farm.change(func(b *batch) error { return a.record(b, result) })
}

func (a *Attempt) record(b *batch, result *kilnv1.Result) error {
	j := b.runningJob(a.node, a.ref)
	if j == nil {
		return errStale
	}
	if state := result.GetState(); state == passed || state == failed {
		a.farm.scheduler.AddWorkspace(a.node, a.job.GetWorkspace(), j.elapsed())
		a.farm.scheduler.NoteDuration(a.job.GetWorkspace(), j.elapsed())
		b.setStrikes(a.node, nil)
	} else if state == errored && !result.GetBlameless() {
		b.addStrike(j.nodes[0], j, result.GetReason())
	}
	b.edit(j, func(record *kilnv1.Job) { endAttempt(record, result) })
	b.withdrawStrike(j)
	return nil
}

// endAttempt gives a job the result of its last attempt. The job is retried after an error, but never after a failure.
func endAttempt(record *kilnv1.Job, result *kilnv1.Result) {
	attempt := record.LastAttempt()
	attempt.Result, attempt.FinishedAt = result, timestamppb.Now()
	record.State, record.Reason = result.GetState(), result.GetReason()
	switch {
	case record.GetState() == passed, record.GetState() == failed:
	case record.GetCancelledBy() != "":
		record.State, record.Reason = cancelled, "cancelled by "+record.GetCancelledBy()
	case result.GetPermanent():
	case len(spentAttempts(record)) < maxAttempts:
		record.State = queued
	default:
		record.State = errored
		record.Reason = fmt.Sprintf("no verdict after %d attempts; the last, on %s: %s", maxAttempts, attempt.GetNode(), result.GetReason())
	}
}

// spentAttempts counts a job's attempts, except those that were preempted.
func spentAttempts(record *kilnv1.Job) []*kilnv1.Attempt {
	return slices.DeleteFunc(slices.Clone(record.GetAttempts()), func(a *kilnv1.Attempt) bool { return a.GetPreempted() != "" })
}

// preempt stops running jobs and queues them again. The stopped attempts do not count towards the limit.
func (b *batch) preempt(reason string, jobs ...*job) {
	for _, j := range jobs {
		nodes, ref := j.nodes, j.ref()
		b.farm.scheduler.NoteDuration(j.record.GetWorkspace(), j.elapsed()) // It needs longer than that.
		b.edit(j, func(record *kilnv1.Job) {
			record.LastAttempt().Preempted = reason
			giveUp(record, reason, j.log.Size())
		})
		b.afterCommit(func() {
			b.farm.log.Info("job preempted", zap.Uint64("build", ref.GetBuildId()), zap.String("job", j.record.GetName()), zap.String("reason", reason))
			stopOn(nodes, ref, "preempted: "+reason)
		})
	}
}

// abandon ends attempts whose agents will not report on them.
func (b *batch) abandon(reason string, jobs ...*job) {
	for _, j := range jobs {
		b.edit(j, func(record *kilnv1.Job) { giveUp(record, reason, j.log.Size()) })
		b.withdrawStrike(j)
		b.afterCommit(func() {
			b.farm.log.Warn("attempt lost", zap.Uint64("build", j.build.header.GetId()), zap.String("job", j.record.GetName()), zap.String("reason", reason))
		})
	}
}

func giveUp(record *kilnv1.Job, reason string, logSize int64) {
	result := cmp.Or(record.LastAttempt().GetResult(), &kilnv1.Result{})
	result.State, result.Reason, result.LogSize = errored, reason, logSize
	for _, step := range result.GetSteps() {
		if step.GetState() == kilnv1.StepState_STEP_STATE_RUNNING {
			step.Reason, step.LogEnd = "it was cut off", max(logSize, step.GetLogStart())
		}
		if step.GetState() == kilnv1.StepState_STEP_STATE_RUNNING || step.GetState() == kilnv1.StepState_STEP_STATE_PENDING {
			step.State = kilnv1.StepState_STEP_STATE_SKIPPED
		}
	}
	endAttempt(record, result)
}

// SetTests keeps the first count of the attempt's results so far, and adds more. They are not stored: the result has them all.
func (a *Attempt) SetTests(count int, more []*kilnv1.TestResult) {
	const most = 200_000
	a.farm.locked(func() {
		if j := a.farm.runningJob(a.node, a.ref); j != nil && a.isFirst() && count <= len(j.tests) && count < most {
			j.tests = append(j.tests[:count], more...)
		}
	})
}

// TestsSoFar returns the results of a running job's tests that have ended.
func (f *Farm) TestsSoFar(build uint64, job int) (tests []*kilnv1.TestResult) {
	f.locked(func() {
		if b := f.builds[build]; b != nil {
			tests = slices.Clone(b.jobs[job].tests)
		}
	})
	return tests
}

// AttemptLog returns the log of an attempt, whether it is running or has ended.
func (f *Farm) AttemptLog(node string, ref *kilnv1.AttemptRef) *store.Log {
	f.mu.Lock()
	defer f.mu.Unlock()
	if j := f.runningJob(node, ref); j != nil {
		return j.log
	}
	return f.store.EndedLog(ref)
}
