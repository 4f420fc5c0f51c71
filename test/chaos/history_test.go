package chaos

import (
	"fmt"
	"sync"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// history is all that the judge knows.
type history struct {
	mu       sync.Mutex
	accounts []*account
	blows    []blow
	// runs counts how often each job's step has started.
	runs    map[jobID]int
	resumes int

	// These are from the end of the run. mishaps are failed checks of the store, and data races.
	stored    []storedBuild
	leftovers map[int]string
	mishaps   []string
}

type jobID struct{ script, name string }

// account is a script, and what its user was told.
type account struct {
	*script
	// ids has the answer to each submit.
	ids       []uint64
	sightings []sighting
	copies    []logCopy
	endedAt   time.Time
	// undone is true if a restore has taken back some of what the user was told.
	undone bool
}

// sighting is a final result, as someone saw it.
type sighting struct {
	observer string
	outcome  outcome
}

// outcome is what both the API and --json say of a result.
type outcome struct {
	State      string
	FinishedAt time.Time `json:"finished_at"`
	Jobs       []jobOutcome
}

type jobOutcome struct {
	Name, State, Agent string
	Attempts           int
}

// logCopy is what a follower received of one attempt, or with 0 of the whole job.
type logCopy struct {
	observer, job string
	attempt       uint32
	data          []byte
}

// blow is a fault. One that hit an agent has its node, and lasts until that is heard again.
type blow struct {
	kind, node  string
	from, until time.Time
}

type storedBuild struct {
	*kilnv1.Build
	// logs has each job's, in the order of its attempts.
	logs map[string][][]byte
}

func newHistory() *history { return &history{runs: map[jobID]int{}} }

func (h *history) record(write func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	write()
}

func (h *history) open(s *script) *account {
	a := &account{script: s}
	h.record(func() { h.accounts = append(h.accounts, a) })
	return a
}

func (h *history) note(mishap error) {
	if mishap != nil {
		h.mishaps = append(h.mishaps, mishap.Error())
	}
}

func outcomeOf(build *kilnv1.Build) outcome {
	o := outcome{State: build.GetState().Word(), FinishedAt: build.GetFinishedAt().AsTime()}
	for _, job := range build.GetJobs() {
		o.Jobs = append(o.Jobs, jobOutcome{job.GetName(), job.GetState().Word(), job.LastAttempt().GetNode(), len(job.GetAttempts())})
	}
	return o
}

func (o outcome) String() string {
	return fmt.Sprintf("%s at %s %v", o.State, clock(o.FinishedAt), o.Jobs)
}

func clock(t time.Time) string { return t.Local().Format("15:04:05.000") }
