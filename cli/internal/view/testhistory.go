package view

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// TestHistory is what came of one test in the jobs of one name, in JSON.
type TestHistory struct {
	Job          string        `json:"job"`
	FirstFailure *TestOutcome  `json:"first_failure,omitempty"`
	LastPass     *TestOutcome  `json:"last_pass,omitempty"`
	Outcomes     []TestOutcome `json:"outcomes"`
}

// TestOutcome is what came of a test in one build, in JSON.
type TestOutcome struct {
	Build   string    `json:"build"`
	Commit  string    `json:"commit,omitempty"`
	Dirty   bool      `json:"dirty"`
	At      time.Time `json:"at"`
	State   string    `json:"state"`
	Seconds float64   `json:"seconds"`
}

// OfTestHistory converts a test's history.
func OfTestHistory(h *kilnv1.TestHistory) TestHistory {
	history := TestHistory{Job: h.GetJob(), Outcomes: Each(h.GetOutcomes(), ofTestOutcome)}
	if h.GetFirstFailure() != nil {
		history.FirstFailure = new(ofTestOutcome(h.GetFirstFailure()))
	}
	if h.GetLastPass() != nil {
		history.LastPass = new(ofTestOutcome(h.GetLastPass()))
	}
	return history
}

func ofTestOutcome(o *kilnv1.TestOutcome) TestOutcome {
	return TestOutcome{ID(o.GetBuildId()), o.GetCommit(), o.GetDirty(), timeOf(o.GetAt()), o.GetResult().GetState().Word(), seconds(o.GetResult().GetDuration().AsDuration())}
}

// TestHistories writes, for each job, how a test stands and its last outcomes.
func TestHistories(out *term.Stream, histories []*kilnv1.TestHistory) {
	const mostRows = 10
	for i, h := range histories {
		if i > 0 {
			out.Linef("")
		}
		out.Linef("%s: %s", out.Paint(term.Bold, term.OneLine(h.GetJob(), false)), describe.TestStanding(h))
		indented(out, Each(h.GetOutcomes()[:min(len(h.GetOutcomes()), mostRows)], func(o *kilnv1.TestOutcome) []string {
			return []string{ID(o.GetBuildId()), state(out, o.GetResult().GetState()), prose.Duration(o.GetResult().GetDuration().AsDuration()),
				describe.OutcomeSource(o), humanize.Time(o.GetAt().AsTime()), term.OneLine(o.GetCommitSubject(), false)}
		}))
		if more := len(h.GetOutcomes()) - mostRows; more > 0 {
			out.Linef("  and %d more, which --json has", more)
		}
	}
}
