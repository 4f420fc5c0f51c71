package upkeep

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Policy says which ended builds are kept. When a size limit is reached, the oldest are removed first.
type Policy struct {
	Builds, Logs, Sources, Artifacts time.Duration
	BuildCount, LogBytes, BlobBytes  int64
	Images                           time.Duration
	ImageBytes                       int64
}

// Users is the farm that uses the blobs meanwhile.
type Users interface {
	// BeginSweep returns the trees that only its memory names. Whatever else it comes to name afterwards is leased.
	BeginSweep() []blob.Digest
}

// Prune applies a policy. It removes records before the files that they name, so after a crash the next Prune finds the leftover files.
func (k *Keeper) Prune(ctx context.Context, policy Policy, users Users, now time.Time) (*kilnv1.PruneResponse, error) {
	p := &pruning{Keeper: k, policy: policy, now: now, marks: k.newMarks(), keptLogs: map[uint64]bool{}, removed: &kilnv1.PruneResponse{}}
	return p.removed, k.inTurn(ctx, func() error {
		if err := p.plan(ctx, users.BeginSweep()); err != nil {
			return err
		}
		// A build that was pinned meanwhile is not marked, so the files are left for the next Prune.
		if metPin, err := k.store.Reduce(p.reductions); err != nil || metPin {
			return err
		}
		return cmp.Or(p.removeFiles(ctx), k.store.RemoveTrailEvents(now.Add(-policy.Builds)), k.store.RemoveReservations(now.Add(-policy.Builds)))
	})
}

type pruning struct {
	*Keeper
	policy Policy
	now    time.Time
	// newest is the last build that the plan covers.
	newest   uint64
	logSizes map[uint64]int64

	// These grow with each build that is kept.
	marks            *tree.Marks
	keptLogs         map[uint64]bool
	builds, logBytes int64

	// damaged is a build that must stay, and whose blobs cannot all be told from the unused ones.
	damaged    uint64
	reductions []store.Reduction
	removed    *kilnv1.PruneResponse
}

// plan first counts the builds that must stay, and then lets the others fill the room, the newest first.
func (p *pruning) plan(ctx context.Context, inMemory []blob.Digest) (err error) {
	p.newest, err = p.store.LastBuildID()
	if err == nil {
		p.logSizes, err = p.store.LogSizes()
	}
	var released map[uint64]bool
	if err == nil {
		released, p.damaged, err = markReleases(p.marks, p.store)
	}
	if err != nil {
		return err
	}
	mustStay := func(b *kilnv1.Build) bool {
		return !b.GetState().Ended() || b.GetPinnedBy() != "" || released[b.GetId()]
	}
	stays, imageUsers := map[uint64]bool{}, images.Users{}
	for build, err := range p.store.AllBuilds(store.Filter{Also: mustStay}) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = p.keep(build)
		}
		if err != nil {
			return err
		}
		stays[build.GetId()] = true
		imageUsers.Add(build)
		if p.marks.Holes > 0 {
			p.damaged = cmp.Or(p.damaged, build.GetId())
		}
	}
	for build, err := range p.store.AllBuilds(store.Filter{Also: func(b *kilnv1.Build) bool { return b.GetId() <= p.newest && !stays[b.GetId()] }}) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = p.judge(build)
		}
		if err != nil {
			return err
		}
	}
	for _, root := range inMemory {
		err = cmp.Or(err, p.marks.Add(root))
	}
	return cmp.Or(err, p.pruneImages(imageUsers))
}

// pruneImages comes last, because images have a size limit of their own, and must not count against that of the builds.
func (p *pruning) pruneImages(users images.Users) error {
	removed, err := p.images.Expire(p.now.Add(-p.policy.Images), p.policy.ImageBytes, users)
	p.removed.Images = int64(removed)
	return cmp.Or(err, markImages(p.marks, p.store))
}

func (p *pruning) keep(build *kilnv1.Build) error {
	p.builds++
	if !build.GetRemoved().GetLogs() {
		p.keptLogs[build.GetId()], p.logBytes = true, p.logBytes+p.logSizes[build.GetId()]
	}
	return mark(p.marks, p.store, build)
}

func (p *pruning) judge(build *kilnv1.Build) error {
	age, before := p.now.Sub(build.GetFinishedAt().AsTime()), cmp.Or(build.GetRemoved(), &kilnv1.Removed{})
	if age > p.policy.Builds || p.builds >= p.policy.BuildCount {
		p.reductions = append(p.reductions, store.Reduction{Build: build.GetId()})
		p.removed.Builds++
		return nil
	}
	noRoom := p.marks.Bytes >= p.policy.BlobBytes
	build.Removed = &kilnv1.Removed{
		Source:  before.GetSource() || noRoom || age > p.policy.Sources,
		Outputs: before.GetOutputs() || noRoom || age > p.policy.Artifacts,
		Logs:    before.GetLogs() || p.logBytes >= p.policy.LogBytes || age > p.policy.Logs,
	}
	if !proto.Equal(before, build.GetRemoved()) {
		p.reductions = append(p.reductions, store.Reduction{Build: build.GetId(), Removed: build.GetRemoved()})
	}
	return p.keep(build)
}

func (p *pruning) removeFiles(ctx context.Context) error {
	unwanted := func(build uint64) bool { return build <= p.newest && !p.keptLogs[build] }
	for build, size := range p.logSizes {
		if unwanted(build) {
			p.removed.Logs++
			p.removed.Bytes += size
		}
	}
	if p.damaged != 0 {
		return cmp.Or(p.store.RemoveLogs(unwanted), refusal.New(refusal.Unfit,
			"no blob is removed while build %d has a damaged directory; see 'kiln admin check', and copy it from a backup or unpin the build", p.damaged))
	}
	swept, err := p.blobs.Sweep(ctx, p.marks.Has)
	p.removed.Blobs, p.removed.Bytes = swept.Count, p.removed.GetBytes()+swept.Bytes
	return cmp.Or(err, p.store.RemoveLogs(unwanted))
}
