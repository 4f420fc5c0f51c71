package farm

import (
	"sync"

	"github.com/kiln/kiln/internal/wake"
)

// historyDemands tracks, in memory only, who waits for a build's git history and who can send it. It has a lock of its own.
type historyDemands struct {
	mu sync.Mutex
	// builds has those that a job waits for or a client offers.
	builds map[uint64]*historyDemand
	// needed has the recipes whose builds have asked for the history, and so are asked for it when they are submitted.
	needed map[ownedRecipe]bool
}

type ownedRecipe struct{ owner, recipe string }

// historyDemand is that of one build.
type historyDemand struct {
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
func (d *historyDemands) join(build uint64, jobs, clients int) (leave func()) {
	add := func(jobs, clients int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.builds == nil {
			d.builds = map[uint64]*historyDemand{}
		}
		if d.builds[build] == nil {
			d.builds[build] = &historyDemand{}
		}
		demand := d.builds[build]
		demand.jobs += jobs
		demand.clients += clients
		demand.changed.Notify()
		if demand.jobs+demand.clients == 0 {
			delete(d.builds, build)
		}
	}
	add(jobs, clients)
	return func() { add(-jobs, -clients) }
}

// state is for a caller that has joined. The channel is closed at the next change.
func (d *historyDemands) state(build uint64) (demandState, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.builds[build].demandState, d.builds[build].changed.Next()
}

// answer wakes those who wait for a build's history. failure is empty if that has been stored.
func (d *historyDemands) answer(build uint64, failure string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if demand := d.builds[build]; demand != nil {
		demand.failure = failure
		demand.changed.Notify()
	}
}

func (d *historyDemands) noteNeeded(owner, recipe string) {
	const mostRecipes = 100_000 // Each pull request is an owner. To forget one costs it one more request.
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.needed == nil || len(d.needed) >= mostRecipes {
		d.needed = map[ownedRecipe]bool{}
	}
	d.needed[ownedRecipe{owner, recipe}] = true
}

func (d *historyDemands) wasNeeded(owner, recipe string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.needed[ownedRecipe{owner, recipe}]
}
