package describe

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Tests counts a job's tests, like "tests: 1 failed, 12 passed". It is empty if the job has run none, and for a run.
func Tests(j *kilnv1.Job) string {
	if j.GetRun() != nil { // Its one test is itself.
		return ""
	}
	summary := Attempt(j).GetResult().GetTests()
	var parts []string
	for _, part := range []struct {
		count int32
		word  string
	}{{summary.GetFailed(), "failed"}, {summary.GetFlaky(), "flaky"}, {summary.GetPassed(), "passed"}, {summary.GetSkipped(), "skipped"}} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.word))
		}
	}
	if parts == nil {
		return ""
	}
	return "tests: " + strings.Join(parts, ", ")
}

// TestRemark says what a test's state does not: how often it failed, and by which signal.
func TestRemark(t *kilnv1.TestResult) string {
	var parts []string
	if t.GetRuns() > 1 {
		parts = append(parts, fmt.Sprintf("failed in %d of %d runs", t.GetFailedRuns(), t.GetRuns()))
	}
	if t.GetSignal() != "" {
		parts = append(parts, t.GetSignal())
	}
	return strings.Join(parts, ", ")
}

// TestStanding says whether a test fails in a job, and since when.
func TestStanding(h *kilnv1.TestHistory) string {
	at := func(o *kilnv1.TestOutcome) string {
		return fmt.Sprintf("%s (build %d)", OutcomeSource(o), o.GetBuildId())
	}
	switch first, pass := h.GetFirstFailure(), h.GetLastPass(); {
	case pass != nil:
		return fmt.Sprintf("it fails since %s, and last passed at %s", at(first), at(pass))
	case first != nil:
		return fmt.Sprintf("it fails since %s at the latest, and has no pass on record", at(first))
	}
	unsteady := 0
	for _, outcome := range h.GetOutcomes() {
		if outcome.GetResult().GetFailedRuns() > 0 {
			unsteady++
		}
	}
	return fmt.Sprintf("its last result is %s, and it has failed in %d of %s",
		h.GetOutcomes()[0].GetResult().GetState().Word(), unsteady, english.Plural(len(h.GetOutcomes()), "build", ""))
}

// OutcomeSource is like Source, for the build of a test's outcome.
func OutcomeSource(o *kilnv1.TestOutcome) string {
	return Source(&kilnv1.Build{Commit: o.GetCommit(), Dirty: o.GetDirty()})
}
