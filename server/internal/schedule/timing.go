package schedule

import (
	"cmp"
	"time"
)

// These durations are assumed for a job that has never run.
const (
	unknownUsually = 5 * time.Minute
	unknownAtMost  = 30 * time.Minute
)

// timing is how long a workspace's attempts have taken.
type timing struct{ last, longest time.Duration }

// NoteDuration takes an attempt's time into the forecasts.
func (s *Scheduler) NoteDuration(workspace string, took time.Duration) {
	const maxTimings = 100_000
	if len(s.timings) >= maxTimings {
		clear(s.timings)
	}
	s.timings[workspace] = timing{took, max(took, s.timings[workspace].longest)}
}

// mayTake returns how much time a job needs before a reservation begins. known is false if that is a guess.
func (s *Scheduler) mayTake(job *Job) (length time.Duration, known bool) {
	longest := s.timings[job.Workspace].longest
	length = cmp.Or(longest+longest/2, unknownAtMost)
	return min(length, cmp.Or(job.Timeout, length)), longest > 0
}

func (s *Scheduler) usuallyTakes(job *Job) time.Duration {
	length := cmp.Or(s.timings[job.Workspace].last, unknownUsually)
	return min(length, cmp.Or(job.Timeout, length))
}

// likelyEnd estimates when a run ends. An overdue run is expected to take half as long again.
func (s *Scheduler) likelyEnd(run Run, now time.Time) time.Time {
	ends := cmp.Or(run.Ends, run.Started.Add(s.usuallyTakes(run.Job)))
	if ends.Before(now) {
		return now.Add(now.Sub(run.Started) / 2)
	}
	return ends
}
