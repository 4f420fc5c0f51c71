package bisect

import (
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Verdict says whether one commit has the failure.
type Verdict int

// The verdicts.
const (
	// Skip is for a commit that fails in another way before it could show this one, or that got no verdict.
	Skip Verdict = iota
	Good
	Bad
)

func (v Verdict) String() string { return [...]string{"skipped", "good", "bad"}[v] }

// Failure is what is searched for.
type Failure struct {
	Job, Fingerprint, Summary string
	// Step is the step that failed, so a probe can stop after it. It is empty if no step failed, as with an unmet expectation.
	Step string
}

// FailureOf returns a job's root cause, if it has failed with one.
func FailureOf(job *kilnv1.Job) (failure Failure, found bool) {
	result := job.LastAttempt().GetResult()
	if job.GetState() != kilnv1.State_STATE_FAILED || !finding.HasError(result.GetFindings()) {
		return failure, false
	}
	cause := result.GetFindings()[0]
	failure = Failure{Job: job.GetName(), Fingerprint: cause.GetFingerprint(), Summary: cause.GetSummary()}
	for _, step := range result.GetSteps() {
		if step.GetState() == kilnv1.StepState_STEP_STATE_FAILED {
			failure.Step = step.GetName()
		}
	}
	return failure, true
}

// HasFailure reports whether a job has failed with this error, as its root cause or not.
func HasFailure(job *kilnv1.Job, fingerprint string) bool {
	return job.GetState() == kilnv1.State_STATE_FAILED && slices.ContainsFunc(job.LastAttempt().GetResult().GetFindings(), func(f *kilnv1.Finding) bool {
		return f.GetSeverity() == finding.Error && f.GetFingerprint() == fingerprint
	})
}

// Judge looks for the failure in a build that has ended.
func (f Failure) Judge(build *kilnv1.Build) Verdict {
	i := slices.IndexFunc(build.GetJobs(), func(job *kilnv1.Job) bool { return job.GetName() == f.Job })
	if i < 0 {
		return Skip
	}
	job := build.GetJobs()[i]
	result := job.LastAttempt().GetResult()
	gotPast := func(step *kilnv1.Step) bool {
		return step.GetName() == f.Step && (step.GetState() == kilnv1.StepState_STEP_STATE_PASSED || step.GetState() == kilnv1.StepState_STEP_STATE_REUSED)
	}
	switch {
	case HasFailure(job, f.Fingerprint):
		return Bad
	case job.GetState() == kilnv1.State_STATE_PASSED, slices.ContainsFunc(result.GetSteps(), gotPast):
		return Good
	}
	return Skip
}

// JudgeTests is for a search that follows some tests, however they fail. results are those of a job that has run only them.
func JudgeTests(job *kilnv1.Job, results []*kilnv1.TestResult) Verdict {
	switch {
	case len(kilnv1.FailedTests(results)) > 0:
		return Bad
	case job.GetState() == kilnv1.State_STATE_PASSED, HasNoSuchTest(job):
		return Good
	}
	return Skip
}

// HasNoSuchTest reports whether a job has none of the tests that it was asked to run.
func HasNoSuchTest(job *kilnv1.Job) bool {
	return slices.ContainsFunc(job.LastAttempt().GetResult().GetFindings(), func(f *kilnv1.Finding) bool { return f.GetKind() == finding.NoTests })
}
