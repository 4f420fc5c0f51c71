package joblog

import (
	"testing"
	"time"
)

func TestTheForecastFollowsTheOutput(t *testing.T) {
	start := time.Unix(0, 0)
	for _, c := range []struct {
		name               string
		lastBytes, printed int64
		elapsed, want      time.Duration
	}{
		{"at the start", 1e6, 0, 0, 130},
		{"at the last run's rate", 1e6, 5e5, 50, 130},
		{"five times as fast", 1e6, 5e5, 10, 70},
		{"with all printed", 1e6, 1e6, 20, 50},
		{"a quiet step goes by the clock", 100, 100, 20, 130},
		{"and is never ahead of it", 100, 100, 200, 230},
	} {
		f := &Forecast{attemptStart: start.Add(-10 * time.Second), stepStart: start, step: stepTiming{100 * time.Second, c.lastBytes}, later: 20 * time.Second}
		if got := f.Total(start.Add(c.elapsed*time.Second), c.printed).AsDuration(); got != c.want*time.Second {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want*time.Second)
		}
	}
}
