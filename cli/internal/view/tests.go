package view

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// JobTest is a test's result, with the name of the job that it ran in.
type JobTest struct {
	Job string
	*kilnv1.TestResult
}

// Test is a test's result in JSON.
type Test struct {
	Job        string  `json:"job"`
	Name       string  `json:"name"`
	State      string  `json:"state"`
	Seconds    float64 `json:"seconds"`
	Output     string  `json:"output"`
	Runs       int32   `json:"runs"`
	FailedRuns int32   `json:"failed_runs"`
	Signal     string  `json:"signal,omitempty"`
}

// OfTest converts a test's result.
func OfTest(t JobTest) Test {
	return Test{t.Job, t.GetName(), t.GetState().Word(), seconds(t.GetDuration().AsDuration()), t.GetOutput(), t.GetRuns(), t.GetFailedRuns(), t.GetSignal()}
}

// TestCounts are a job's tests by their states, in JSON.
type TestCounts struct {
	Passed  int32 `json:"passed"`
	Failed  int32 `json:"failed"`
	Skipped int32 `json:"skipped"`
	Flaky   int32 `json:"flaky"`
}

func ofTestSummary(s *kilnv1.TestSummary) *TestCounts {
	if s == nil {
		return nil
	}
	return &TestCounts{s.GetPassed(), s.GetFailed(), s.GetSkipped(), s.GetFlaky()}
}

// Tests writes a row for each test, and then what those that did not pass have printed.
func Tests(out *term.Stream, tests []JobTest) {
	out.Table([]string{"JOB", "TEST", "STATE", "TIME", ""}, Each(tests, func(t JobTest) []string {
		return []string{t.Job, t.GetName(), state(out, t.GetState()), prose.Duration(t.GetDuration().AsDuration()), describe.TestRemark(t.TestResult)}
	}))
	for _, t := range tests {
		if t.GetFailedRuns() == 0 || t.GetOutput() == "" {
			continue
		}
		out.Linef("\n%s", out.Paint(term.Bold, term.OneLine(fmt.Sprintf("%s: %s", t.Job, t.GetName()), false)))
		for line := range strings.Lines(t.GetOutput()) {
			out.Linef("  %s %s", out.Paint(term.Faint, "|"), term.Clean(strings.TrimRight(line, "\r\n"), false))
		}
	}
}
