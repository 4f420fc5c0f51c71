package view

import (
	"sync"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Progress shows a build while it runs. Its methods are safe for concurrent use.
type Progress interface {
	Observe(*kilnv1.WatchBuildResponse)
	// Notice says something beside the build's own news.
	Notice(text string)
	Close()
}

// PlainProgress writes a line for each change, for a pipe or a CI log.
type PlainProgress struct {
	Out *term.Stream

	mu sync.Mutex
	// said has the last line about each job, attempt and step.
	said   map[topic]string
	gauges gauges
}

type topic struct {
	job     string
	attempt uint32
	step    string
}

// Observe implements Progress.
func (p *PlainProgress) Observe(update *kilnv1.WatchBuildResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.said == nil {
		p.said, p.gauges = map[topic]string{}, gauges{}
	}
	for _, j := range update.GetBuild().GetJobs() {
		outlook := p.outlook(j, update.GetNow().AsTime())
		for _, attempt := range j.GetAttempts() {
			p.attempt(j, attempt, outlook)
		}
		if j.GetState() != kilnv1.State_STATE_RUNNING {
			p.sayWith(topic{job: j.GetName()}, withReason(j.GetState().Word(), j.GetReason()), inBrackets(describe.QueueOutlook(j.GetOutlook(), update.GetNow().AsTime())))
		}
	}
}

// outlook is for the line of a step that starts. It is empty unless the wait is long enough to plan for.
func (p *PlainProgress) outlook(j *kilnv1.Job, now time.Time) string {
	const worthSaying = 5 * time.Second
	if f := p.gauges.forecast(j, now); f != nil && f.Left >= worthSaying {
		return inBrackets(f.String())
	}
	return ""
}

func inBrackets(aside string) string {
	if aside == "" {
		return ""
	}
	return " [" + aside + "]"
}

func (p *PlainProgress) attempt(j *kilnv1.Job, attempt *kilnv1.Attempt, outlook string) {
	about := topic{job: j.GetName(), attempt: attempt.GetNumber()}
	p.say(about, "started on "+place(j))
	for _, step := range attempt.GetResult().GetSteps() {
		about.step = step.GetName()
		switch line := step.GetName() + " " + step.GetState().Word(); step.GetState() { //nolint:exhaustive // The rest are no news.
		case kilnv1.StepState_STEP_STATE_RUNNING:
			p.sayWith(about, withReason(line, step.GetReason()), outlook)
		case kilnv1.StepState_STEP_STATE_REUSED:
			p.say(about, withReason(line, step.GetReason()))
		case kilnv1.StepState_STEP_STATE_PASSED, kilnv1.StepState_STEP_STATE_FAILED:
			p.say(about, line+" in "+prose.Duration(step.GetDuration().AsDuration()))
		}
	}
	for _, test := range attempt.GetResult().GetFailedTests() {
		about.step = "(test) " + test
		p.say(about, "the test "+term.OneLine(test, false)+" failed")
	}
	if cause := describe.RootCause(j); cause != nil && attempt == describe.Attempt(j) {
		about.step = "(cause)"
		p.say(about, cause.GetKind()+": "+cause.GetSummary())
	}
	if result := attempt.GetResult(); result.GetState() == kilnv1.State_STATE_ERRORED {
		about.step = "(error)" // No step has such a name.
		p.say(about, withReason("no verdict from "+describe.Nodes(attempt), result.GetReason()))
	}
}

func withReason(line, reason string) string {
	if reason == "" {
		return line
	}
	return line + " (" + reason + ")"
}

func (p *PlainProgress) say(about topic, line string) { p.sayWith(about, line, "") }

// sayWith writes a line unless it repeats the last one. A change in the aside alone does not count.
func (p *PlainProgress) sayWith(about topic, line, aside string) {
	if p.said[about] != line {
		p.said[about] = line
		p.Out.Linef("%s: %s%s", about.job, line, aside)
	}
}

// Notice implements Progress.
func (p *PlainProgress) Notice(text string) { p.Out.Linef("%s", text) }

// Close implements Progress.
func (*PlainProgress) Close() {}
