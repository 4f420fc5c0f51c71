package web

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A timeline is rows of bars over one axis. Charts are SVG, whose attributes a strict content security policy allows.
type timeline struct {
	Ticks []tick
	Rows  []timelineRow
}

type tick struct {
	At    percent
	Label string
}

type timelineRow struct {
	Name, URL string
	// State is shown beside the name, unless it is empty.
	State string
	Bars  []bar
}

type bar struct {
	At, Width    percent
	Class, Label string
	// Title is for the pointer, and for a screen reader.
	Title string
}

// Text is as much of the label as fits the bar in a wide window, in whole words.
func (b bar) Text() string {
	const lettersInARow = 150
	text := b.Label
	for text != "" && utf8.RuneCountInString(text)+1 > int(b.Width*lettersInARow/100) {
		text = strings.TrimSuffix(text[:max(0, strings.LastIndex(text, " "))], ":")
	}
	return text
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func share(part, whole time.Duration) percent {
	return percent(min(100, max(0, 100*part.Seconds()/max(whole, time.Millisecond).Seconds())))
}

// timelineOf shows where the time of each job went.
func timelineOf(b *kilnv1.Build, now time.Time) timeline {
	whole := describe.BuildTime(b, now)
	t := timeline{Ticks: durationTicks(whole)}
	for _, j := range b.GetJobs() {
		row := timelineRow{Name: j.GetName(), URL: logPath(b, j)}
		var at time.Duration
		add := func(class, name string, took time.Duration) {
			text := name + " " + prose.Duration(took)
			row.Bars = append(row.Bars, bar{At: share(at, whole), Width: share(took, whole), Class: class, Label: text, Title: text})
			at += took
		}
		for _, attempt := range j.GetAttempts() {
			if attempt != describe.Attempt(j) {
				add("queue", "queue", describe.Between(b.GetCreatedAt(), attempt.GetStartedAt(), now)-at)
				add("lost", "lost on "+attempt.GetNode(), describe.Between(attempt.GetStartedAt(), attempt.GetFinishedAt(), now))
			}
		}
		for _, span := range describe.Spans(b, j, now) {
			if span.Took > 0 {
				add(classOf(span), span.Name, span.Took)
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func classOf(span describe.Span) string {
	switch {
	case span.Step.GetState() == kilnv1.StepState_STEP_STATE_FAILED:
		return "failed"
	case slices.Contains([]string{"queue", "autogen", "configure", "make", "install"}, span.Name):
		return span.Name
	case span.Step != nil:
		return "step"
	}
	return "overhead"
}

// roundStep returns a round time of which at most count make up the whole.
func roundStep(whole time.Duration, count time.Duration) time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	steps := []time.Duration{s / 10, s / 5, s / 2, s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 15 * m, 30 * m, h, 2 * h, 4 * h}
	if i := slices.IndexFunc(steps, func(step time.Duration) bool { return step*count >= whole }); i >= 0 {
		return steps[i]
	}
	return (whole/count/h + 1) * h
}

func durationTicks(whole time.Duration) (ticks []tick) {
	step := roundStep(whole, 8)
	for at := time.Duration(0); share(at, whole) < 96; at += step {
		ticks = append(ticks, tick{share(at, whole), roundDuration(at)})
	}
	return ticks
}

var idleUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// roundDuration is like "2m", where prose.Duration has "2m00s".
func roundDuration(d time.Duration) string { return idleUnits.Replace(d.String()) }
