// Package farm makes every change to builds and nodes.
//
// A change is written to the store first, and only then shown in memory or sent to an agent; see Farm.change.
// One lock guards the memory, and is not held while a commit waits for the disk.
// Records in memory are replaced and never edited, so callers may keep and share what they are given.
package farm

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/metrics"
	"github.com/kiln/kiln/server/internal/pools"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/secrets"
	"github.com/kiln/kiln/server/internal/store"
)

// Config holds a Farm's dependencies and settings.
type Config struct {
	Store        *store.Store
	Content      *content.Store
	Tokens       *auth.Tokens
	Secrets      *secrets.Vault
	HistoryNeeds *githistory.Needs
	Limits       *kilnv1.Limits
	// Lease is how long an agent may be silent before its jobs go elsewhere.
	Lease time.Duration
	Log   *zap.Logger
}

// Farm is safe for concurrent use.
type Farm struct {
	Pools        Pools
	Reservations Reservations
	// Counted counts what has been stored since the start.
	Counted *metrics.Events

	store        *store.Store
	content      *content.Store
	tokens       *auth.Tokens
	secrets      *secrets.Vault
	historyNeeds *githistory.Needs
	limits       *kilnv1.Limits
	log          *zap.Logger

	// nodesChanged tells watchers that the reasons of queued jobs may have changed.
	nodesChanged wake.Signal
	// turn is held by the one caller that commits.
	turn chan struct{}
	// review fires when a job has waited long enough for a warm node, and when a reservation begins or ends.
	review *time.Timer

	// mu guards the fields below.
	mu           sync.Mutex
	requests     []*request        // for the next commit
	builds       map[uint64]*build // those that have not ended
	lastBuild    uint64            // A later build is not known to be on disk, even if the store can read it.
	buildsOfUser map[string]int
	nodes        map[string]*node
	leases       leases
	calendars    calendars
	pools        *pools.Set
	// scheduler already knows the batch that is being written; the other fields do not.
	scheduler *schedule.Scheduler
	waits     map[schedule.JobID]schedule.Wait
	autogens  autogens
}

// New loads the unfinished builds and the nodes from the store. Each node gets a full lease in which to come back.
func New(config Config) (*Farm, error) {
	f := &Farm{Counted: metrics.NewEvents(),
		store: config.Store, content: config.Content, tokens: config.Tokens, secrets: config.Secrets, historyNeeds: config.HistoryNeeds,
		limits: config.Limits, log: config.Log,
		turn: make(chan struct{}, 1), review: time.NewTimer(0),
		builds: map[uint64]*build{}, buildsOfUser: map[string]int{}, nodes: map[string]*node{}, leases: leases{length: config.Lease},
		calendars: calendars{}, autogens: autogens{claims: map[autogenWork]*autogenClaim{}}}
	f.Pools.farm, f.Reservations.farm = f, f
	f.scheduler = schedule.New(func(user string) int {
		if own, has := config.Limits.GetRunningJobsOfUser()[user]; has {
			return int(own)
		}
		return int(config.Limits.GetRunningJobsPerUser())
	})
	return f, f.load()
}

func (f *Farm) load() error {
	nodes, err := f.store.Nodes()
	if err != nil {
		return err
	}
	for _, record := range nodes {
		f.setNode(record)
	}
	builds, err := f.store.ActiveBuilds()
	if err != nil {
		return err
	}
	for _, header := range builds {
		b := newBuild(header, header.GetJobs())
		header.Jobs = nil
		f.admit(b)
		for _, j := range b.jobs {
			f.schedule(j, j.record)
		}
	}
	f.lastBuild, err = f.store.LastBuildID()
	stored, poolErr := f.store.Pools()
	f.pools = pools.NewSet(stored, f.nodesChanged.Notify)
	return cmp.Or(err, poolErr, f.loadCalendars())
}

// Run does the farm's timed work until ctx ends.
func (f *Farm) Run(ctx context.Context) {
	ticker := time.NewTicker(f.leases.length / 10)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			f.Expire(now)
		case <-f.review.C:
			f.dispatch()
		case <-ctx.Done():
			return
		}
	}
}

// ActiveBuilds returns how many builds are queued or running.
func (f *Farm) ActiveBuilds() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.builds)
}
