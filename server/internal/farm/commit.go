package farm

import (
	"cmp"
	"errors"
	"time"
)

// request is a call of change.
type request struct {
	decide func(*batch) error
	err    error
	done   chan struct{}
}

var errPanicked = errors.New("another change in the same commit panicked")

// change is the only way to alter stored builds and nodes. It returns once the change is on disk and in memory.
// Whatever arrives during one commit is merged into the next, together with the placements that follow from it.
//
// decide runs under the farm's lock, perhaps on another caller's goroutine. It reads jobs through the batch,
// and so sees what was decided before it. If it returns an error, it must have left the batch as it was.
func (f *Farm) change(decide func(*batch) error) error {
	r := &request{decide: decide, done: make(chan struct{})}
	f.locked(func() { f.requests = append(f.requests, r) })
	select {
	case <-r.done:
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
		select {
		case <-r.done:
		default:
			f.commit()
		}
	}
	return r.err
}

// commit serves all the requests that wait. It does not hold the lock while it writes.
func (f *Farm) commit() {
	var requests []*request
	b, err := newBatch(f), errPanicked
	defer func() {
		if err != nil {
			f.locked(b.undo)
		}
		for _, r := range requests {
			r.err = cmp.Or(err, r.err) // Even a refusal may rest on what was not stored.
			close(r.done)
		}
	}()
	f.locked(func() {
		requests, f.requests = f.requests, nil
		for _, r := range requests {
			r.err = r.decide(b)
		}
		b.settleUses()
		b.settleRuns()
		f.place(b, time.Now())
		b.seal()
	})
	if err = f.save(b.changes); err == nil {
		f.locked(b.apply)
	}
}

func (f *Farm) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}
