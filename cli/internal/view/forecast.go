package view

import (
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A gauge keeps one attempt's percentage from falling when its agent expects more than before.
// What is left of the 100 is then spread over the time that is left.
type gauge struct {
	percent float64
	read    time.Time
}

type gauges map[topic]gauge

// forecast is like ForecastOf, but never shows a lower percentage than before.
func (gs gauges) forecast(j *kilnv1.Job, now time.Time) *describe.Forecast {
	f := describe.ForecastOf(j, now)
	if f == nil {
		return nil
	}
	about := topic{job: j.GetName(), attempt: describe.Attempt(j).GetNumber()}
	g := gs[about]
	if passed := now.Sub(g.read); !g.read.IsZero() && passed > 0 && f.Left > 0 {
		g.percent += (100 - g.percent) * passed.Seconds() / (passed + f.Left).Seconds()
	}
	g.percent, g.read = max(g.percent, float64(f.Percent)), now
	gs[about], f.Percent = g, min(99, int(g.percent))
	return f
}
