package describe

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Between is the time from start to end, or to now if there is no end yet.
func Between(start, end *timestamppb.Timestamp, now time.Time) time.Duration {
	if end != nil {
		now = end.AsTime()
	}
	return max(0, now.Sub(start.AsTime()))
}

// BuildTime returns the time from a build's submission to its end, or to now.
func BuildTime(b *kilnv1.Build, now time.Time) time.Duration {
	return Between(b.GetCreatedAt(), b.GetFinishedAt(), now)
}

// RunTime returns how long a job's current attempt has run.
func RunTime(j *kilnv1.Job, now time.Time) time.Duration {
	if a := Attempt(j); a != nil {
		return Between(a.GetStartedAt(), a.GetFinishedAt(), now)
	}
	return 0
}

// QueueTime is how long a job waited for its current attempt, or has waited so far.
func QueueTime(b *kilnv1.Build, j *kilnv1.Job, now time.Time) time.Duration {
	start, end := b.GetCreatedAt(), b.GetFinishedAt()
	for _, attempt := range j.GetAttempts() {
		if attempt == Attempt(j) {
			end = attempt.GetStartedAt()
		} else if attempt.GetFinishedAt() != nil {
			start = attempt.GetFinishedAt()
		}
	}
	if j.GetState() == kilnv1.State_STATE_SKIPPED {
		return 0
	}
	return Between(start, end, now)
}

// A Span is a part of a job's time.
type Span struct {
	Name string
	// Step is nil for the time between steps.
	Step  *kilnv1.Step
	Took  time.Duration
	Timed bool
}

// Spans divides a job's time, from the queue to its end or to now.
func Spans(b *kilnv1.Build, j *kilnv1.Job, now time.Time) []Span {
	overhead := Attempt(j).GetResult().GetOverhead()
	spans := slices.Concat(overheadSpan("queue", QueueTime(b, j, now)), overheadSpan("sync", overhead.GetSync().AsDuration()), overheadSpan("reuse", overhead.GetReuse().AsDuration()))
	running := -1
	for _, step := range Steps(j) {
		if step.GetState() == kilnv1.StepState_STEP_STATE_RUNNING {
			running = len(spans)
		}
		spans = append(spans, Span{step.GetName(), step, step.GetDuration().AsDuration(), step.GetDuration() != nil})
	}
	spans = append(spans, overheadSpan("upload", overhead.GetUpload().AsDuration())...)
	rest := QueueTime(b, j, now) + RunTime(j, now) - Total(spans)
	if running >= 0 { // Its agent times it only at its end.
		spans[running].Took, spans[running].Timed = spans[running].Took+max(0, rest), true
	} else if rest >= max(100*time.Millisecond, Total(spans)/50) {
		spans = append(spans, overheadSpan("other", rest)...)
	}
	return spans
}

// overheadSpan returns the span of something that is no step, if it took any time.
func overheadSpan(name string, took time.Duration) []Span {
	if took <= 0 {
		return nil
	}
	return []Span{{Name: name, Took: took, Timed: true}}
}

// Total adds spans up.
func Total(spans []Span) (sum time.Duration) {
	for _, s := range spans {
		sum += s.Took
	}
	return sum
}

// A Forecast estimates the progress of a running attempt from the duration of an earlier one.
type Forecast struct {
	// Percent is at most 99, since the attempt has not ended.
	Percent int
	// Left is negative when the attempt is overdue.
	Left time.Duration
}

// ForecastOf returns nil unless a job runs, and its agent knows what to expect.
func ForecastOf(j *kilnv1.Job, now time.Time) *Forecast {
	expected := Attempt(j).GetResult().GetExpectedDuration().AsDuration()
	if j.GetState() != kilnv1.State_STATE_RUNNING || expected <= 0 {
		return nil
	}
	spent := RunTime(j, now)
	return &Forecast{min(99, int(100*spent.Seconds()/expected.Seconds())), expected - spent}
}

func (f *Forecast) String() string {
	switch {
	case f == nil:
		return ""
	case f.Left <= -time.Second:
		return fmt.Sprintf("%s longer than expected", prose.WholeSeconds(-f.Left))
	}
	return fmt.Sprintf("%d%%, %s left", f.Percent, prose.WholeSeconds(max(f.Left.Round(time.Second), time.Second)))
}
