package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A search builds one job of a broken build on earlier commits.
type search struct {
	*guard
	broken  uint64
	job     *kilnv1.Job
	failure bisect.Failure

	// exporting is held from when a commit is exported until it has been stored.
	exporting sync.Mutex
	exporter  *revision.Exporter
}

func (g *guard) bisect(ctx context.Context, change *kilnv1.GuardChange) (none revision.Culprit, _ error) {
	s, err := g.newSearch(change)
	if err != nil {
		return none, err
	} else if err := errors.Join(g.mirror.Need(ctx, change.GetCommit()), g.mirror.Need(ctx, change.GetGoodCommit())); err != nil {
		return none, err
	}
	graph, err := revision.Between(ctx, g.mirror.GitDir(), change.GetGoodCommit(), change.GetCommit())
	if err != nil {
		return none, err
	}
	_ = disk.RemoveAll(s.exporter.Dir) // A crash may have left git's lock there.
	defer func() { _ = disk.RemoveAll(s.exporter.Dir) }()
	width := func() int { return g.Farm.FreeNodes(kilnv1.GuardOwner(g.name), s.job.GetRequirements()) }
	return revision.Bisector{Exporter: s.exporter, Probe: s.probe, Width: width}.Find(ctx, graph)
}

func (g *guard) newSearch(change *kilnv1.GuardChange) (*search, error) {
	build, err := g.Farm.Build(change.GetBuildId())
	if err != nil {
		return nil, err
	}
	job := build.GetJobs()[slices.IndexFunc(build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == change.GetJobs()[0] })]
	failure, found := bisect.FailureOf(job)
	if !found {
		return nil, errors.New("the job has no root cause to look for")
	}
	return &search{guard: g, broken: build.GetId(), job: job, failure: failure, exporter: g.exporter("bisect", g.mirror.Locator())}, nil
}

// probe leaves its build running if the guard stops. The search then starts anew, and gets the same builds by their keys.
func (s *search) probe(ctx context.Context, c revision.Candidate) (bisect.Verdict, error) {
	build, err := s.submitProbe(ctx, c)
	if err != nil {
		return bisect.Skip, err
	}
	err = s.Farm.Watch(ctx, &kilnv1.WatchBuildRequest{Id: build.GetId()}, func(news *kilnv1.WatchBuildResponse) error {
		build = news.GetBuild()
		return nil
	})
	if err != nil && s.life.Err() == nil {
		s.cancel(build.GetId())
	}
	return s.failure.Judge(build), err
}

func (s *search) submitProbe(ctx context.Context, c revision.Candidate) (*kilnv1.Build, error) {
	s.exporting.Lock()
	defer s.exporting.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	request := s.request(blob.Sum(fmt.Appendf(nil, "%d %q %q", s.broken, s.failure.Job, c)).String(), s.failure.Job)
	request.Overrides.Until, request.PreferredArch, request.UsedBuilds = s.failure.Step, s.job.LastAttempt().GetArch(), map[string]uint64{}
	for _, use := range s.job.GetUses() {
		request.UsedBuilds[use.GetName()] = use.GetBuildId()
	}
	s.exporter.Pins = c.Pins()
	// An export that is cut off starts from nothing the next time, so only the guard's end does that.
	return s.submitCommit(s.life, s.exporter, c.Commit, "", s.order(kilnv1.OriginBisect), request)
}
