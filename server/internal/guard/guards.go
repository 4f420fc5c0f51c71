// Package guard builds the branches, tags and pull requests of git repositories as they change, and reports the results.
//
// A guard keeps all its state in one record, which is saved in the same commit as the statuses and notifications to send. Its
// workers act only on that record, so after a restart they continue where they stopped.
package guard

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/catalog"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/outbox"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Config holds the guards' dependencies and settings.
type Config struct {
	Farm    *farm.Farm
	Intake  *intake.Intake
	Catalog *catalog.Catalog
	Store   *store.Store
	Content *content.Store
	Limits  *kilnv1.Limits
	Log     *zap.Logger

	DataDir string
	// PublicURL is where links lead, or empty for no links.
	PublicURL string
	// ServesHTTP says that webhooks can reach the coordinator.
	ServesHTTP bool
}

// shared holds what all guards have in common.
type shared struct {
	Config
	outbox *outbox.Outbox
	// guards leads to the others, for stacks.
	guards *Guards
}

// Guards is safe for concurrent use.
type Guards struct {
	shared
	// editing is held while guards start or stop. It protects running.
	editing sync.Mutex
	running bool

	// changed tells of a change to any guard's record.
	changed wake.Signal

	mu     sync.Mutex
	byName map[string]*guard
}

// New loads the guards from the store. They do nothing until Run.
func New(config Config) (*Guards, error) {
	records, err := config.Store.Guards()
	if err != nil {
		return nil, err
	} else if config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return nil, err
	}
	gs := &Guards{byName: map[string]*guard{}}
	gs.shared = shared{config, outbox.New(config.Store, config.Log), gs}
	for _, record := range records {
		if gs.byName[record.GetGuard().GetName()], err = newGuard(gs.shared, record); err != nil {
			return nil, err
		}
	}
	return gs, nil
}

// Run runs the guards until ctx ends. It does not cancel their builds.
func (gs *Guards) Run(ctx context.Context) {
	gs.switchAll(true, (*guard).start)
	defer gs.switchAll(false, (*guard).stop)
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { gs.followUsedRefs(ctx) })
	gs.outbox.Run(ctx)
}

func (gs *Guards) switchAll(running bool, do func(*guard)) {
	gs.editing.Lock()
	defer gs.editing.Unlock()
	gs.running = running
	for _, g := range gs.all() {
		do(g)
	}
}

func (gs *Guards) all() []*guard {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	var all []*guard
	for _, name := range slices.Sorted(maps.Keys(gs.byName)) {
		all = append(all, gs.byName[name])
	}
	return all
}

func (gs *Guards) find(name string) (*guard, error) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if g := gs.byName[name]; g != nil {
		return g, nil
	}
	return nil, refusal.New(refusal.NotFound, "no guard is named %.120q; 'kiln guard ls' lists them", name)
}

// Count returns how many guards there are.
func (gs *Guards) Count() int { return len(gs.all()) }

// List returns every guard, by name.
func (gs *Guards) List() (statuses []*kilnv1.GuardStatus) {
	for _, g := range gs.all() {
		statuses = append(statuses, g.status())
	}
	return statuses
}

// Get returns one guard.
func (gs *Guards) Get(name string) (*kilnv1.GuardStatus, error) {
	g, err := gs.find(name)
	if err != nil {
		return nil, err
	}
	return g.status(), nil
}

// RunNow builds a ref even if it has not changed. An empty ref means every branch.
func (gs *Guards) RunNow(ctx context.Context, name, ref string) (*kilnv1.GuardStatus, error) {
	g, err := gs.find(name)
	if err != nil {
		return nil, err
	} else if err := g.poll(ctx); err != nil {
		return nil, refusal.New(refusal.Unfit, "%v", err)
	}
	found := false
	err = g.update(func(d *draft) { found = d.makeDue(ref) })
	if err == nil && !found {
		return nil, refusal.New(refusal.NotFound, "the repository has no such branch, tag or pull request that %s follows; see 'kiln guard show %[1]s'", name)
	}
	return g.status(), err
}

// RetryRefused has a guard try at once to start the builds that were refused, if there is such a guard.
func (gs *Guards) RetryRefused(name string) {
	if g, _ := gs.find(name); g != nil {
		_ = g.update(func(d *draft) { // Otherwise it tries later.
			for _, ref := range d.GetRefs() {
				if ref.GetTrouble() != "" {
					setDue(ref)
				}
			}
		})
	}
}
