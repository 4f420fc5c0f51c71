package githistory

import (
	"sync"

	"github.com/kiln/kiln/internal/wake"
)

// demands tracks, in memory only, who waits for a build's git history and who can send it.
type demands struct {
	mu sync.Mutex
	// builds holds the demand of each build that a job waits for or a client offers.
	builds map[uint64]*demand
}

// demand tracks the requests and offers for one build's history.
type demand struct {
	demandState
	changed wake.Signal
}

type demandState struct {
	// jobs and clients count the open calls of each.
	jobs, clients int
	// failure is why the last client could not send the history.
	failure string
}

// join adds to the counts of a build's demand, until leave is called.
func (d *demands) join(build uint64, jobs, clients int) (leave func()) {
	add := func(jobs, clients int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.builds == nil {
			d.builds = map[uint64]*demand{}
		}
		if d.builds[build] == nil {
			d.builds[build] = &demand{}
		}
		entry := d.builds[build]
		entry.jobs += jobs
		entry.clients += clients
		entry.changed.Notify()
		if entry.jobs+entry.clients == 0 {
			delete(d.builds, build)
		}
	}
	add(jobs, clients)
	return func() { add(-jobs, -clients) }
}

// state returns a build's demand, and a channel that its next change closes. The caller must have joined.
func (d *demands) state(build uint64) (demandState, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.builds[build].demandState, d.builds[build].changed.Next()
}

// answer wakes those who wait for a build's history. failure is empty if that has been stored.
func (d *demands) answer(build uint64, failure string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if entry := d.builds[build]; entry != nil {
		entry.failure = failure
		entry.changed.Notify()
	}
}
