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

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/metrics"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/store"
)

// Config is what a Farm is made of.
type Config struct {
	Store  *store.Store
	Blobs  *blob.Store
	Tokens *auth.Tokens
	Limits *kilnv1.Limits
	// Lease is how long an agent may be silent before its jobs go elsewhere.
	Lease time.Duration
	// MinFree is the room on disk below which only records are written.
	MinFree int64
	Log     *zap.Logger
}

// Farm is safe for concurrent use.
type Farm struct {
	Config
	// Counted is what has been stored since the start.
	Counted *metrics.Events
	// GuardHistory packs the history of a guard's build. It is set before the first call of an agent.
	GuardHistory func(ctx context.Context, build *kilnv1.Build, source *kilnv1.Source) (*tree.Snapshot, error)

	trees    *tree.Reader
	verifier *tree.Verifier
	// naming is held for reading from when a tree is verified until a record names it.
	naming sync.RWMutex
	// nodesChanged tells watchers that the reasons of queued jobs may have changed.
	nodesChanged wake.Signal
	// turn is held by the one caller that commits.
	turn chan struct{}
	// review fires when a job has waited long enough for a warm node, and when a reservation begins or ends.
	review *time.Timer
	shells shells
	// demands knows which builds and recipes need their git history.
	demands historyDemands

	mu              sync.Mutex
	requests        []*request        // for the next commit
	builds          map[uint64]*build // those that have not ended
	lastBuild       uint64            // A build past it is not known to be on disk, even if the store can read it.
	buildsOfUser    map[string]int
	nodes           map[string]*node
	calendars       calendars
	lastReservation uint64
	pools           pools
	// scheduler runs ahead of the rest by the batch that is being written.
	scheduler *schedule.Scheduler
	waits     map[schedule.JobID]schedule.Wait
	autogens  autogens
	// lastHeard is when any agent was. No lease runs out within a lease of graceFrom.
	lastHeard, graceFrom time.Time
}

// New takes up what the store holds. Each node gets a full lease in which to come back.
func New(config Config) (*Farm, error) {
	f := &Farm{Config: config, trees: tree.NewReader(config.Blobs), calendars: calendars{},
		turn: make(chan struct{}, 1), review: time.NewTimer(0),
		builds: map[uint64]*build{}, buildsOfUser: map[string]int{}, nodes: map[string]*node{},
		autogens: autogens{claims: map[autogenWork]*autogenClaim{}}}
	f.Counted = metrics.NewEvents()
	f.scheduler = schedule.New(f.mostJobsOf)
	f.trees.MostEntries = f.Limits.GetTreeFiles()
	f.verifier = tree.NewVerifier(f.Blobs, f.trees, f.TreeLimit())
	return f, f.load()
}

func (f *Farm) load() error {
	nodes, err := f.Store.Nodes()
	if err != nil {
		return err
	}
	for _, record := range nodes {
		f.setNode(record)
	}
	builds, err := f.Store.ActiveBuilds()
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
	f.lastBuild, err = f.Store.LastBuildID()
	return cmp.Or(err, f.loadCalendars(), f.loadPools())
}

func (f *Farm) mostJobsOf(user string) int {
	if own, has := f.Limits.GetRunningJobsOfUser()[user]; has {
		return int(own)
	}
	return int(f.Limits.GetRunningJobsPerUser())
}

// Run does what falls due with time, until ctx ends.
func (f *Farm) Run(ctx context.Context) {
	ticker := time.NewTicker(f.Lease / 10)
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
