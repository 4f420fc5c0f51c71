package farm

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Enqueue gives a planned build its id, and queues it. If its idempotency key has made a build before, it returns that build.
// With supersede, it cancels the same jobs in the owner's earlier builds of the tree.
func (f *Farm) Enqueue(planned store.NewBuild, event *kilnv1.AuditEvent, supersede bool) (accepted *kilnv1.Build, err error) {
	var earlier uint64
	err = f.change(func(b *batch) (err error) {
		if earlier, err = b.buildOfRequest(planned.Header); err == nil && earlier == 0 {
			accepted, err = b.accept(planned, event)
		}
		if accepted != nil && supersede {
			b.supersede(b.created[accepted.GetId()])
		}
		return err
	})
	if err != nil {
		return nil, err
	} else if earlier != 0 {
		return f.Build(earlier)
	}
	return accepted, nil
}

// buildOfRequest returns the id of the build that has the same owner and idempotency key, or 0.
func (b *batch) buildOfRequest(header *kilnv1.Build) (uint64, error) {
	owner, key := header.GetOwner(), header.GetIdempotencyKey()
	for id, created := range b.created {
		if key != "" && created.header.GetIdempotencyKey() == key && created.header.GetOwner() == owner {
			return id, nil
		}
	}
	return b.farm.store.BuildOfRequest(owner, key)
}

// accept gives a build its id and queues it, if its owner may have one more.
func (b *batch) accept(planned store.NewBuild, event *kilnv1.AuditEvent) (*kilnv1.Build, error) {
	f, header := b.farm, planned.Header
	owned := f.buildsOfUser[header.GetOwner()]
	for _, created := range b.created {
		if created.header.GetOwner() == header.GetOwner() {
			owned++
		}
	}
	if err := f.checkQueuedBuilds(header.GetOwner(), owned); err != nil {
		return nil, err
	}
	last, err := f.store.LastBuildID()
	if err != nil {
		return nil, err
	}
	header.Id = last + uint64(len(b.created)) + 1
	event.Object = fmt.Sprint("build ", header.GetId())
	b.changes.Events = append(b.changes.Events, event)
	b.afterCommit(func() {
		f.log.Info("build queued", zap.Uint64("build", header.GetId()), zap.String("owner", header.GetOwner()), zap.String("recipe", header.GetRecipeName()))
	})
	return b.create(planned).briefView(), nil
}

func (f *Farm) checkQueuedBuilds(owner string, owned int) error {
	if limit := f.limits.GetQueuedBuildsPerUser(); owned >= int(limit) {
		return refusal.New(refusal.Invalid, "%s is at the limit of %s queued builds; wait for some, or cancel them", owner, humanize.Comma(int64(limit)))
	}
	return nil
}

// CheckMayQueue refuses an owner who is at the limit of queued builds, before they upload a tree.
// A repeated request makes no new build, so it is let through.
func (f *Farm) CheckMayQueue(owner, idempotencyKey string) error {
	var owned int
	f.locked(func() { owned = f.buildsOfUser[owner] })
	refused := f.checkQueuedBuilds(owner, owned)
	if refused == nil {
		return nil
	} else if earlier, err := f.store.BuildOfRequest(owner, idempotencyKey); err != nil || earlier != 0 {
		return err
	}
	return refused
}
