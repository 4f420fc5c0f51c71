package guard

import (
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

func (g *guard) current() *kilnv1.GuardRecord {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.record
}

// A draft is the next state of a guard's record, with the statuses and notifications that the change causes.
type draft struct {
	*kilnv1.GuardRecord
	publicURL  string
	deliveries []*kilnv1.Delivery
}

func (g *guard) draft(record *kilnv1.GuardRecord) *draft {
	d := &draft{GuardRecord: &kilnv1.GuardRecord{Refs: map[string]*kilnv1.GuardRef{}}, publicURL: g.PublicURL}
	proto.Merge(d.GuardRecord, record)
	return d
}

// update saves an edit, or changes nothing.
func (g *guard) update(edit func(*draft)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return refusal.New(refusal.Stale, "the guard %s has just been stopped, replaced or removed", g.name)
	}
	d := g.draft(g.record)
	edit(d)
	if len(d.deliveries) == 0 && proto.Equal(d.GuardRecord, g.record) {
		return nil
	} else if err := g.Store.SaveGuard(d.GuardRecord, d.deliveries); err != nil {
		return err
	}
	g.record = d.GuardRecord
	g.changed.Notify()
	g.guards.changed.Notify()
	g.outbox.Wake()
	return nil
}

// updateUntilSaved retries update, for edits that must not be lost. It reports false if the guard stops first.
func (g *guard) updateUntilSaved(edit func(*draft)) bool {
	for err := g.update(edit); err != nil; err = g.update(edit) {
		if !g.await(nil, 10*time.Second) {
			return false
		}
		g.log.Error("cannot save a guard", zap.Error(err))
	}
	return true
}
