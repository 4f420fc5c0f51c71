package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Events counts what has happened since the coordinator started. It is safe for concurrent use.
type Events struct {
	set
	builds, attempts, steps, overhead, ccache, commitErrors, pruneErrors *prometheus.CounterVec
	waits, stepTimes, commitTimes                                        *prometheus.HistogramVec
}

// NewEvents starts at zero.
func NewEvents() *Events {
	ofBuilds := []float64{0.1, 0.3, 1, 3, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600}
	ofDisks := []float64{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10}
	e := &Events{}
	e.builds = e.counter("kiln_builds_total", "Builds that have ended.", originLabel, buildResultLabel)
	e.attempts = e.counter("kiln_attempts_total", "Attempts that have ended, by their node's architecture.", archLabel, attemptResultLabel)
	e.waits = e.histogram("kiln_queue_wait_seconds", "How long an attempt waited for its node.", ofBuilds, archLabel)
	e.steps = e.counter("kiln_steps_total", "Steps of attempts that have a verdict.", stepLabel, stepResultLabel)
	e.stepTimes = e.histogram("kiln_step_duration_seconds", "How long those steps took that ran.", ofBuilds, stepLabel)
	e.overhead = e.counter("kiln_overhead_seconds_total", "Time that those attempts spent outside their steps.", phaseLabel)
	e.ccache = e.counter("kiln_ccache_calls_total", "Calls of a compiler through ccache.", ccacheResultLabel)
	e.commitTimes = e.histogram("kiln_store_commit_seconds", "How long changes of builds and nodes took to reach the disk.", ofDisks)
	e.commitErrors = e.counter("kiln_store_commit_errors_total", "Commits that failed.")
	e.pruneErrors = e.counter("kiln_store_prune_errors_total", "Prunings that failed.")
	return e
}

// Job is a job's record, with the header of its build.
type Job struct {
	Build  *kilnv1.Build
	Record *kilnv1.Job
}

// queuedAt is when the wait for an attempt began. The first has the index 0.
func (j Job) queuedAt(attempt int) time.Time {
	if attempt == 0 {
		return j.Build.GetCreatedAt().AsTime()
	}
	return j.Record.GetAttempts()[attempt-1].GetFinishedAt().AsTime()
}

// JobChanged counts the attempts that have started or ended since a job's record was before.
func (e *Events) JobChanged(job Job, before *kilnv1.Job) {
	known := before.GetAttempts()
	for i, attempt := range job.Record.GetAttempts() {
		isNew := i >= len(known)
		if isNew {
			e.waits.WithLabelValues(archLabel.of(attempt.GetArch())).Observe(seconds(attempt.GetStartedAt().AsTime().Sub(job.queuedAt(i))))
		}
		if attempt.GetFinishedAt() != nil && (isNew || known[i].GetFinishedAt() == nil) {
			e.attemptEnded(attempt, job.Record.GetCancelledBy() != "")
		}
	}
}

func (e *Events) attemptEnded(attempt *kilnv1.Attempt, cancelled bool) {
	state := attempt.GetResult().GetState()
	result := attemptResultLabel.of(state.Word())
	switch {
	case state == kilnv1.State_STATE_PASSED, state == kilnv1.State_STATE_FAILED:
		e.countWork(attempt.GetResult())
	case attempt.GetPreempted() != "":
		result = preempted
	case cancelled:
		result = kilnv1.State_STATE_CANCELLED.Word()
	}
	e.attempts.WithLabelValues(archLabel.of(attempt.GetArch()), result).Inc()
}

func (e *Events) countWork(result *kilnv1.Result) {
	for _, step := range result.GetSteps() {
		name, state := stepLabel.of(step.GetName()), step.GetState()
		e.steps.WithLabelValues(name, stepResultLabel.of(state.Word())).Inc()
		if state == kilnv1.StepState_STEP_STATE_PASSED || state == kilnv1.StepState_STEP_STATE_FAILED {
			e.stepTimes.WithLabelValues(name).Observe(seconds(step.GetDuration().AsDuration()))
		}
	}
	overhead, cache := result.GetOverhead(), result.GetCompilerCache()
	e.overhead.WithLabelValues("sync").Add(seconds(overhead.GetSync().AsDuration()))
	e.overhead.WithLabelValues("reuse").Add(seconds(overhead.GetReuse().AsDuration()))
	e.overhead.WithLabelValues("upload").Add(seconds(overhead.GetUpload().AsDuration()))
	e.ccache.WithLabelValues("hit").Add(float64(max(0, cache.GetHits())))
	e.ccache.WithLabelValues("miss").Add(float64(max(0, cache.GetMisses())))
	e.ccache.WithLabelValues("uncacheable").Add(float64(max(0, cache.GetUncacheable())))
}

// seconds is never negative, whatever an agent or a clock says: a counter would panic.
func seconds(d time.Duration) float64 { return max(0, d.Seconds()) }

// BuildEnded counts a build.
func (e *Events) BuildEnded(header *kilnv1.Build) {
	e.builds.WithLabelValues(originLabel.of(header.GetOrigin()), buildResultLabel.of(header.GetState().Word())).Inc()
}

// Committed counts a write to the database.
func (e *Events) Committed(took time.Duration, err error) {
	e.commitTimes.WithLabelValues().Observe(took.Seconds())
	if err != nil {
		e.commitErrors.WithLabelValues().Inc()
	}
}

// PruneFailed counts a pruning that did not finish.
func (e *Events) PruneFailed() { e.pruneErrors.WithLabelValues().Inc() }
