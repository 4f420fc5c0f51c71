package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A plot has a column for each build, the newest on the right.
type plot struct {
	Title, Summary string
	// Ticks and the columns' Top count down from the top, as SVG does.
	Ticks   []tick
	Columns []column
}

type column struct {
	At, Width, Top, Height percent
	State, Title, URL      string
}

// plotsOf charts how long builds ran and waited, each by its slowest job, or by the one that is named. The oldest build comes first.
func plotsOf(builds []*kilnv1.Build, job string, now time.Time) []plot {
	builds = slices.DeleteFunc(slices.Clone(builds), func(b *kilnv1.Build) bool { return !b.GetState().Ended() || job != "" && jobNamed(b, job) == nil })
	if len(builds) == 0 {
		return nil
	}
	return []plot{
		plotOf("Duration", builds, job, func(_ *kilnv1.Build, j *kilnv1.Job) time.Duration { return describe.RunTime(j, now) }),
		plotOf("Queue time", builds, job, func(b *kilnv1.Build, j *kilnv1.Job) time.Duration { return describe.QueueTime(b, j, now) }),
	}
}

func plotOf(title string, builds []*kilnv1.Build, job string, measure func(*kilnv1.Build, *kilnv1.Job) time.Duration) plot {
	const fewestColumns = 20
	values, states := make([]time.Duration, len(builds)), each(builds, (*kilnv1.Build).GetState)
	for i, b := range builds {
		for _, j := range b.GetJobs() {
			if j.GetName() == job {
				values[i], states[i] = measure(b, j), j.GetState()
			} else if job == "" {
				values[i] = max(values[i], measure(b, j))
			}
		}
	}
	sorted := slices.Sorted(slices.Values(values))
	longest := sorted[len(sorted)-1]
	step := roundStep(max(longest, 4*time.Second), 4)
	top := (longest/step + 1) * step
	p := plot{Title: title, Summary: fmt.Sprintf("median %s, longest %s", prose.Duration(sorted[len(sorted)/2]), prose.Duration(longest))}
	for at := time.Duration(0); at <= top; at += step {
		p.Ticks = append(p.Ticks, tick{100 - share(at, top), roundDuration(at)})
	}
	width := 100 / percent(max(len(builds), fewestColumns))
	for i, b := range builds {
		height := max(1, share(values[i], top))
		p.Columns = append(p.Columns, column{At: percent(i) * width, Width: 0.8 * width, Top: 100 - height, Height: height, State: states[i].Word(),
			URL: buildPath(b.GetId()), Title: fmt.Sprintf("Build %d, %s: %s", b.GetId(), states[i].Word(), prose.Duration(values[i]))})
	}
	return p
}

func jobNamed(b *kilnv1.Build, name string) *kilnv1.Job {
	if i := slices.IndexFunc(b.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == name }); i >= 0 {
		return b.GetJobs()[i]
	}
	return nil
}
