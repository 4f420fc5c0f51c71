package describe

import (
	"fmt"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Tests counts a job's tests, like "tests: 1 failed, 12 passed". It is empty if the job has run none.
func Tests(j *kilnv1.Job) string {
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
