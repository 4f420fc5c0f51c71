package testrun

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// The limits of one job's results. Past outputBudget, only the very end of an output is kept.
const (
	maxTests     = 1_000_000
	outputBudget = 32 << 20
)

// Tally merges the rounds of a job's tests into one result for each test. The zero Tally is empty.
type Tally struct {
	byName      map[string]*kilnv1.TestResult
	cutOff      map[string]bool
	outputBytes int
}

// Add takes the runs of one round. Tests of the same name in a round are told apart by a number.
func (t *Tally) Add(round []Run) {
	if t.byName == nil {
		t.byName, t.cutOff = map[string]*kilnv1.TestResult{}, map[string]bool{}
	}
	seen := map[string]int{}
	for _, run := range round {
		name := cleanName(run.Name)
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprintf("%s #%d", name, seen[name])
		}
		if t.byName[name] == nil && len(t.byName) < maxTests {
			t.byName[name] = &kilnv1.TestResult{Name: name, Parent: cleanName(run.Parent), State: skipped}
		}
		if result := t.byName[name]; result != nil {
			t.merge(result, run)
		}
		if run.IsCutOff || run.Signal == "SIGTERM" || run.Signal == "SIGKILL" {
			t.cutOff[name] = true
		}
	}
}

// WasCutOff reports whether a test was stopped from outside, as it is when its job's time is up.
func (t *Tally) WasCutOff(test *kilnv1.TestResult) bool {
	return t.cutOff[test.GetName()] || t.cutOff[test.GetParent()]
}

func cleanName(name string) string { return fmt.Sprintf("%.500s", strings.ToValidUTF8(name, "?")) }

func (t *Tally) merge(result *kilnv1.TestResult, run Run) {
	result.Duration = durationpb.New(result.GetDuration().AsDuration() + run.Took)
	switch {
	case run.State == skipped && result.GetRuns() == 0:
		result.Output = t.keep(run.Output[max(0, len(run.Output)-1<<10):])
	case run.State == failed && result.GetFailedRuns() == 0:
		result.Output, result.Signal = t.keep(run.Output), run.Signal
	case run.State == passed && result.GetRuns() == 0:
		result.Output = ""
	}
	if run.State == skipped {
		return
	}
	result.Runs++
	if run.State == failed {
		result.FailedRuns++
	}
	switch result.GetFailedRuns() {
	case 0:
		result.State = passed
	case result.GetRuns():
		result.State = failed
	default:
		result.State = flaky
	}
}

func (t *Tally) keep(output string) string {
	const short = 100
	if t.outputBytes += len(output); t.outputBytes > outputBudget {
		output = output[max(0, len(output)-short):]
	}
	return strings.Clone(strings.ToValidUTF8(output, "?"))
}

// Preview returns a result for each run, and keeps none of them.
func (t *Tally) Preview(runs []Run) (results []*kilnv1.TestResult) {
	for _, run := range runs {
		result := &kilnv1.TestResult{Name: cleanName(run.Name), Parent: cleanName(run.Parent), State: skipped}
		t.merge(result, run)
		results = append(results, result)
	}
	return results
}

// Results returns the failed tests first, then the flaky, the skipped and the passed ones.
func (t *Tally) Results() []*kilnv1.TestResult {
	var all []*kilnv1.TestResult
	for _, result := range t.byName {
		all = append(all, result)
	}
	kilnv1.SortTests(all)
	return all
}

// Summarize counts results. It returns nil for none.
func Summarize(results []*kilnv1.TestResult) *kilnv1.TestSummary {
	if len(results) == 0 {
		return nil
	}
	return kilnv1.CountTests(nil, results)
}
