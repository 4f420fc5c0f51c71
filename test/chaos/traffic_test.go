package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// mostUnfinished keeps a queue before the agents' slots, and ties the faults to the farm's progress.
const mostUnfinished = 10

// traffic is the farm's users.
type traffic struct {
	lab    *lab
	builds kilnv1.BuildServiceClient
	blobs  kilnv1.BlobServiceClient

	mu         sync.Mutex
	changed    *sync.Cond
	unfinished int
	// chunks counts the output that was followed, by node, and under "" all of it.
	chunks map[string]int
}

func newTraffic(l *lab) (*traffic, error) {
	conn, err := l.dial(clients)
	t := &traffic{lab: l, builds: kilnv1.NewBuildServiceClient(conn), blobs: kilnv1.NewBlobServiceClient(conn), chunks: map[string]int{}}
	t.changed = sync.NewCond(&t.mu)
	return t, err
}

func (t *traffic) change(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
	t.changed.Broadcast()
}

// waitFor is called inside change.
func (t *traffic) waitFor(condition func() bool) {
	for !condition() {
		t.changed.Wait()
	}
}

func (t *traffic) start(s *script) {
	l := t.lab
	t.change(func() { t.waitFor(func() bool { return t.unfinished < mostUnfinished }) })
	if l.ctx.Err() != nil {
		return
	}
	t.change(func() { t.unfinished++ })
	u := &user{traffic: t, account: l.history.open(s), dir: l.path("trees", s.name)}
	go func() {
		defer t.change(func() { t.unfinished-- })
		err := u.play()
		l.history.record(func() {
			u.endedAt = time.Now()
			if err != nil && u.undone && isLoss(err) {
				err = nil
			}
		})
		if err != nil { // Its build may be left hanging, so the farm would not settle.
			l.abort(fmt.Errorf("the user of %s: %w", s.name, err))
		}
		l.watchdog.Reset(patience)
	}()
}

// awaitOutput waits until a step prints on the node, or until none will.
func (t *traffic) awaitOutput(node string) {
	t.change(func() {
		before := t.chunks[node]
		t.waitFor(func() bool { return t.chunks[node] > before || t.unfinished == 0 })
	})
}

func (t *traffic) sawOutput(node string) {
	t.change(func() {
		t.chunks[node]++
		t.chunks[""]++
	})
}

func (t *traffic) awaitEnded() {
	t.change(func() { t.waitFor(func() bool { return t.unfinished == 0 }) })
}

func (t *traffic) ctx() context.Context { return t.lab.ctx }
