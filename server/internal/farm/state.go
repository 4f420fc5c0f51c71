package farm

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/store"
)

const (
	queued    = kilnv1.State_STATE_QUEUED
	running   = kilnv1.State_STATE_RUNNING
	passed    = kilnv1.State_STATE_PASSED
	failed    = kilnv1.State_STATE_FAILED
	errored   = kilnv1.State_STATE_ERRORED
	cancelled = kilnv1.State_STATE_CANCELLED
	skipped   = kilnv1.State_STATE_SKIPPED
)

type build struct {
	header  *kilnv1.Build // without jobs
	jobs    []*job
	changed wake.Signal
	// usedBy are the jobs of other builds that have waited for one of its own.
	usedBy []*job
}

type job struct {
	build  *build
	index  int
	record *kilnv1.Job
	// nodes, log and ended are set while the job runs. Only a run has several nodes. ended is closed when the attempt ends.
	nodes []*node
	log   *store.Log
	ended chan struct{}
	// tests are those of its running attempt that have ended so far.
	tests []*kilnv1.TestResult
	// askedForAutogen and claim are those of its running attempt.
	askedForAutogen bool
	claim           *autogenClaim
}

func (j *job) id() schedule.JobID {
	return schedule.JobID{Build: j.build.header.GetId(), Index: j.index}
}

// ref names the job's last attempt.
func (j *job) ref() *kilnv1.AttemptRef {
	last := j.record.LastAttempt()
	return &kilnv1.AttemptRef{BuildId: j.build.header.GetId(), Job: uint32(j.index), Attempt: last.GetNumber(), Started: last.GetStartedAt().AsTime().UnixNano()}
}

func (j *job) elapsed() time.Duration {
	return time.Since(j.record.LastAttempt().GetStartedAt().AsTime())
}

func newBuild(header *kilnv1.Build, records []*kilnv1.Job) *build {
	b := &build{header: header}
	for i, record := range records {
		b.jobs = append(b.jobs, &job{build: b, index: i, record: record})
	}
	return b
}

// admit puts a stored build, which has not ended, into memory.
func (f *Farm) admit(b *build) {
	id := b.header.GetId()
	f.builds[id], f.lastBuild = b, max(f.lastBuild, id)
	f.buildsOfUser[b.header.GetOwner()]++
	for _, j := range b.jobs {
		f.setRecord(j, j.record)
		f.registerUser(j)
	}
}

// verdict derives a build's state from its jobs. One failed job is a verdict, whatever became of the others.
func verdict(jobs []*kilnv1.Job) kilnv1.State {
	has := func(state kilnv1.State) bool {
		return slices.ContainsFunc(jobs, func(j *kilnv1.Job) bool { return j.GetState() == state })
	}
	started := slices.ContainsFunc(jobs, func(j *kilnv1.Job) bool { return len(j.GetAttempts()) > 0 })
	switch {
	case has(running), has(queued) && started:
		return running
	case has(queued):
		return queued
	case has(failed):
		return failed
	case has(cancelled):
		return cancelled
	case has(errored):
		return errored
	}
	return passed
}

// setRecord puts a stored record into memory, and updates the job's node and log to match.
func (f *Farm) setRecord(j *job, record *kilnv1.Job) {
	runs := record.GetState() == running
	switch {
	case j.nodes == nil:
	case runs && len(record.GetAttempts()) == len(j.record.GetAttempts()):
		record.LastAttempt().Result = j.record.LastAttempt().GetResult() // Progress may have come during the commit.
	default:
		f.leaveNodes(j)
	}
	isNew := len(record.GetAttempts()) > len(j.record.GetAttempts())
	j.record = record
	if !runs || j.nodes != nil {
		return
	} else if isNew { // An older database may have been put back, under the logs of builds that it does not know.
		f.store.RemoveLog(j.ref())
	}
	j.log, j.ended = f.store.Log(j.ref(), f.limits.GetLogBytes()), make(chan struct{})
	for _, part := range record.LastAttempt().AllNodes() {
		n := f.nodes[part.GetName()]
		j.nodes, n.jobs[j] = append(j.nodes, n), true
	}
}

// leaveNodes frees the nodes of an attempt that has ended. Some of a run's may not know that yet.
func (f *Farm) leaveNodes(j *job) {
	if j.record.GetRun() != nil {
		stopOn(j.nodes, j.ref(), "ended on another of its nodes")
	}
	for _, n := range j.nodes {
		delete(n.jobs, j)
		n.pool.lastJob = time.Now()
	}
	j.log.End()
	close(j.ended)
	f.autogens.endClaim(j)
	j.nodes, j.log, j.tests, j.askedForAutogen = nil, nil, nil, false
}

func (f *Farm) setHeader(b *build, header *kilnv1.Build) {
	b.header = header
	b.changed.Notify()
	if !header.GetState().Ended() {
		return
	}
	f.Counted.BuildEnded(header)
	delete(f.builds, header.GetId())
	f.buildsOfUser[header.GetOwner()]--
	if f.buildsOfUser[header.GetOwner()] == 0 {
		delete(f.buildsOfUser, header.GetOwner())
	}
	f.log.Info("build ended", zap.Uint64("build", header.GetId()), zap.String("state", header.GetState().Word()))
}
