package guard

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/mirror"
)

// A guard follows one repository. It starts once and stops once; a change of settings creates a new guard.
type guard struct {
	shared
	name, dir string
	settings  *kilnv1.Guard
	secrets   *kilnv1.GuardSecrets
	log       *zap.Logger
	mirror    *mirror.Cache
	// forge and schedule may be nil.
	forge    forge.Client
	schedule cron.Schedule

	life          context.Context
	end           context.CancelFunc
	workers       sync.WaitGroup
	pollRequested chan struct{}
	changed       wake.Signal

	// pollMu keeps the result of an older poll from being saved over a newer one. It also guards pullsPausedUntil.
	pollMu           sync.Mutex
	pullsPausedUntil time.Time

	// packing is held while the directory that histories are packed in is in use.
	packing sync.Mutex

	mu sync.Mutex
	// record is replaced, and never edited.
	record    *kilnv1.GuardRecord
	checkedAt time.Time
	pollErr   error
}

func newGuard(s shared, record *kilnv1.GuardRecord) (*guard, error) {
	settings, token := record.GetGuard(), record.GetSecrets().GetForgeToken()
	g := &guard{shared: s, name: settings.GetName(), dir: filepath.Join(s.DataDir, "guards", settings.GetName()), settings: settings,
		secrets: record.GetSecrets(), log: s.Log.With(zap.String("guard", settings.GetName())), pollRequested: make(chan struct{}, 1), record: record}
	g.life, g.end = context.WithCancel(context.Background())
	address, addressErr := mirror.Parse(settings.GetRepository())
	g.mirror = &mirror.Cache{Dir: g.dir + "/mirrors", Repository: address, Token: token, Forbidden: s.DataDir, LocalSubmodules: settings.GetLocalSubmodules()}
	var scheduleErr, forgeErr error
	g.schedule, scheduleErr = parseSchedule(settings.GetCron())
	if settings.GetForge() != nil {
		g.forge, forgeErr = forge.Open(settings.GetForge(), token)
	}
	if err := errors.Join(addressErr, scheduleErr, forgeErr); err != nil {
		return nil, fmt.Errorf("the guard %s: %w", g.name, err)
	}
	return g, nil
}

func (g *guard) start() {
	for _, ref := range g.current().GetRefs() {
		if isBuilding(ref) {
			g.workers.Go(func() { g.follow(ref.Title(), ref.GetBuildId()) })
		}
	}
	g.workers.Go(g.pollLoop)
	g.workers.Go(g.buildLoop)
	g.workers.Go(g.announceLoop)
}

// stop ends the guard's workers. After it returns, the record no longer changes.
func (g *guard) stop() {
	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.workers.Wait()
}

// await waits for a signal or for d, whichever comes first. It reports whether the guard is still running.
func (g *guard) await(signal <-chan struct{}, d time.Duration) bool {
	select {
	case <-signal:
	case <-time.After(d):
	case <-g.life.Done():
	}
	return g.life.Err() == nil
}

func (g *guard) cancel(id uint64) {
	if _, err := g.Farm.Cancel(&kilnv1.Token{User: kilnv1.GuardOwner(g.name), Role: kilnv1.Role_ROLE_RELEASER}, id); err != nil {
		g.log.Warn("cannot cancel a build", zap.Uint64("build", id), zap.Error(err))
	}
}
