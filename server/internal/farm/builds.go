package farm

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// view returns a build as callers see it.
func (f *Farm) view(b *build) *kilnv1.Build {
	view, now := proto.CloneOf(b.header), time.Now()
	for _, j := range b.jobs {
		view.Jobs = append(view.Jobs, f.jobView(j, now))
	}
	return view
}

// briefView is like view, but omits the reasons and forecasts of queued jobs, which are costly to compute.
func (b *build) briefView() *kilnv1.Build {
	view := proto.CloneOf(b.header)
	for _, j := range b.jobs {
		view.Jobs = append(view.Jobs, j.record)
	}
	return view
}

// jobView returns a job's record together with the state that is kept only in memory.
func (f *Farm) jobView(j *job, now time.Time) *kilnv1.Job {
	record := j.record
	if record.GetState() == queued {
		record = proto.CloneOf(record)
		record.Reason = f.whyQueued(j, now)
		if f.scheduler.Blocked(j.id(), now) {
			record.Outlook = outlookMessage(f.scheduler.Outlook(j.id(), now))
		}
	} else if i := slices.IndexFunc(j.nodes, func(n *node) bool { return n.session == nil }); i >= 0 {
		record = proto.CloneOf(record)
		record.Reason = "the coordinator has lost touch with " + j.nodes[i].record.GetName()
	}
	return record
}

// activeView returns a build that has not ended, and a channel that its next change closes; or nil.
func (f *Farm) activeView(id uint64) (*kilnv1.Build, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if b := f.builds[id]; b != nil {
		return f.view(b), b.changed.Next()
	}
	return nil, nil
}

// Build returns one build.
func (f *Farm) Build(id uint64) (*kilnv1.Build, error) {
	build, _, err := f.follow(id)
	return build, err
}

// follow returns a build and, until that has ended, a channel that its next change closes.
func (f *Farm) follow(id uint64) (*kilnv1.Build, <-chan struct{}, error) {
	if id <= f.lastBuildID() {
		if build, changed := f.activeView(id); build != nil {
			return build, changed, nil
		}
		if build, err := f.store.Build(id); !errors.Is(err, store.ErrNotFound) {
			return build, nil, err
		}
	}
	return nil, nil, refusal.New(refusal.NotFound, "there is no build %d, or it is no longer kept; 'kiln ls' lists them", id)
}

// NextChange returns a channel that a build's next change closes, or nil if the build has ended.
func (f *Farm) NextChange(id uint64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if b := f.builds[id]; b != nil {
		return b.changed.Next()
	}
	return nil
}

func (f *Farm) lastBuildID() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastBuild
}

// Builds returns a page of builds, the newest first.
func (f *Farm) Builds(request *kilnv1.ListBuildsRequest) (*kilnv1.ListBuildsResponse, error) {
	const largestPage = 200
	count := int(request.GetPageSize())
	if count <= 0 || count > largestPage {
		count = largestPage
	}
	before := min(cmp.Or(request.GetBeforeId(), math.MaxUint64), f.lastBuildID()+1)
	builds, next, err := f.store.Builds(before, count,
		store.Filter{Owner: request.GetOwner(), State: request.GetState(), Recipe: request.GetRecipeName(), Branch: request.GetBranch(),
			Fingerprint: request.GetFingerprint(), Also: func(b *kilnv1.Build) bool {
				return matchesFilter(request.GetCheckout(), b.GetCheckout()) && (request.GetFingerprint() == "" || b.GetOrigin() != kilnv1.OriginBisect)
			}})
	for i, stored := range builds {
		if active, _ := f.activeView(stored.GetId()); active != nil {
			builds[i] = active
		}
	}
	return &kilnv1.ListBuildsResponse{Builds: builds, NextBeforeId: next}, err
}

// matchesFilter is true for every value if the filter is the zero value.
func matchesFilter[T comparable](filter, value T) bool { return filter == *new(T) || filter == value }
