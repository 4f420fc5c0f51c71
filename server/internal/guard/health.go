package guard

import (
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/vcs/bisect"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// changeKey says how a job's health has changed. Jobs with the same key are announced together.
type changeKey struct {
	fixed                   bool
	fingerprint, goodCommit string
}

// updateHealth compares a build's verdicts with the ref's earlier ones. A second call for the same build changes nothing.
func (d *draft) updateHealth(ref *kilnv1.GuardRef, build *kilnv1.Build, now time.Time) {
	health, changes := map[string]*kilnv1.JobHealth{}, map[changeKey]*kilnv1.GuardChange{}
	if build.GetRetryOf() != 0 { // It may have only some of the jobs.
		maps.Copy(health, ref.GetHealth())
	}
	for _, job := range build.GetJobs() {
		was := ref.GetHealth()[job.GetName()]
		is := healthAfter(was, job, ref)
		if is != nil {
			health[job.GetName()] = is
		}
		if ref.GetKind() == pull || was.GetBrokeIn() == is.GetBrokeIn() {
			continue
		}
		w := changeKey{fixed: true}
		if failure, _ := bisect.FailureOf(job); is.GetBrokeIn() != 0 {
			w = changeKey{false, failure.Fingerprint, is.GetGoodCommit()}
		}
		if changes[w] == nil {
			changes[w] = &kilnv1.GuardChange{RefKind: ref.GetKind(), RefName: ref.GetName(), Fixed: w.fixed, BuildId: build.GetId(),
				Commit: ref.GetBuildCommit(), GoodCommit: w.goodCommit, GoodUses: is.GetGoodUses(), Cause: is.GetCause(), SeenAt: timestamppb.New(now)}
			d.Changes = append(d.Changes, changes[w])
		}
		changes[w].Jobs = append(changes[w].Jobs, job.GetName())
	}
	ref.Health = health
}

// healthAfter returns a job's health after a build. A job without a verdict keeps its earlier health.
func healthAfter(was *kilnv1.JobHealth, job *kilnv1.Job, ref *kilnv1.GuardRef) *kilnv1.JobHealth {
	failure, _ := bisect.FailureOf(job)
	switch {
	case job.GetState() == kilnv1.State_STATE_PASSED:
		return &kilnv1.JobHealth{GoodCommit: ref.GetBuildCommit(), GoodBuild: ref.GetBuildId(), GoodUses: job.GetUses()}
	case job.GetState() != kilnv1.State_STATE_FAILED:
		return was
	case was.GetBrokeIn() == 0, was.GetRewritten():
		return &kilnv1.JobHealth{GoodCommit: was.GetGoodCommit(), GoodBuild: was.GetGoodBuild(), GoodUses: was.GetGoodUses(),
			BrokeIn: ref.GetBuildId(), BrokeAt: ref.GetBuildCommit(), Cause: causeOf(job), Fingerprint: failure.Fingerprint}
	case was.GetFingerprint() == failure.Fingerprint: // Its line may have moved.
		was.Cause = causeOf(job)
	case !bisect.HasFailure(job, was.GetFingerprint()):
		was.Cause, was.Fingerprint = causeOf(job), failure.Fingerprint
		was.Culprit, was.CulpritDetails, was.Blame = "", nil, "It broke with another failure, so no commit is blamed for this one."
	}
	return was
}
