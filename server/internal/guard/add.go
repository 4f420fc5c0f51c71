package guard

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Add adds or replaces a guard. It checks the settings at once, so that a typo does not go unnoticed until the first push.
func (gs *Guards) Add(ctx context.Context, caller *kilnv1.Token, request *kilnv1.AddGuardRequest) (*kilnv1.GuardStatus, error) {
	settings := &kilnv1.Guard{}
	proto.Merge(settings, request.GetGuard())
	settings.AddedBy, settings.AddedAt = caller.GetUser(), timestamppb.Now()
	if err := gs.chooseRecipe(ctx, settings, request.GetSecrets()); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	} else if err := complete(settings, request.GetSecrets(), gs.ServesHTTP); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	} else if err := gs.checkRecipe(settings); err != nil {
		return nil, err
	}
	g, err := newGuard(gs.shared, &kilnv1.GuardRecord{Guard: settings, Secrets: request.GetSecrets()})
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	seen, err := g.firstListing(ctx)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	} else if err := gs.install(g, seen, request.GetReplace()); err != nil {
		return nil, err
	}
	return g.status(), nil
}

// install saves a guard, perhaps in the place of an older one, and starts it.
func (gs *Guards) install(g *guard, seen refListing, replace bool) error {
	gs.editing.Lock()
	defer gs.editing.Unlock()
	older, _ := gs.find(g.name)
	switch {
	case older == nil:
	case !replace:
		return refusal.New(refusal.Conflict, "there is a guard named %s; give --name another, or --replace", g.name)
	case older.settings.GetRepository() != g.settings.GetRepository():
		return refusal.New(refusal.Conflict, "%s guards %s, and what it has seen there fits no other repository; remove it first", g.name, older.settings.GetRepository())
	default:
		older.stop()
	}
	if err := g.update(func(d *draft) { d.begin(older, seen) }); err != nil {
		return errors.Join(err, gs.restart(older))
	}
	gs.admit(g)
	return nil
}

// begin takes over the refs that an older guard has seen. Existing tags and pull requests that no guard has followed are not built.
func (d *draft) begin(older *guard, seen refListing) {
	d.ScheduledAt = d.GetGuard().GetAddedAt()
	if older != nil {
		proto.Merge(d.GuardRecord, &kilnv1.GuardRecord{Refs: older.current().GetRefs(), Changes: older.current().GetChanges()})
	}
	d.observe(seen, func(ref *kilnv1.GuardRef) bool {
		return ref.GetKind() == branch || older != nil && follows(older.settings, ref)
	})
}

func (gs *Guards) admit(g *guard) {
	gs.mu.Lock()
	gs.byName[g.name] = g
	gs.mu.Unlock()
	if gs.running {
		g.start()
	}
}

// restart starts an old guard again after a failure to replace or remove it.
func (gs *Guards) restart(stopped *guard) error {
	if stopped == nil {
		return nil
	}
	g, err := newGuard(gs.shared, stopped.current())
	if err == nil {
		gs.admit(g)
	}
	return err
}

// Remove cancels a guard's builds, so that no status stays pending, and deletes its mirrors.
func (gs *Guards) Remove(name string) error {
	gs.editing.Lock()
	defer gs.editing.Unlock()
	g, err := gs.find(name)
	if err != nil {
		return err
	}
	g.stop()
	last := g.draft(g.current())
	last.closeStatuses()
	if err := gs.Store.RemoveGuard(name, last.deliveries); err != nil {
		return errors.Join(err, gs.restart(g))
	}
	gs.mu.Lock()
	delete(gs.byName, name)
	gs.mu.Unlock()
	gs.outbox.Wake()
	return errors.Join(g.cancelAll(), disk.RemoveAll(g.dir))
}

func (g *guard) cancelAll() error {
	builds, err := g.Store.ActiveBuilds()
	for _, build := range builds {
		if build.GetGuard() == g.name {
			g.cancel(build.GetId())
		}
	}
	return err
}
