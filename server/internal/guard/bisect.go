package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A builtJob is a job of a guard's build.
type builtJob struct {
	guard  *guard
	build  uint64
	commit string
	job    *kilnv1.Job
}

func (g *guard) builtJob(id uint64, name string) (builtJob, error) {
	build, err := g.Farm.Build(id)
	i := slices.IndexFunc(build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == name })
	if i < 0 {
		return builtJob{}, cmp.Or(err, fmt.Errorf("build %d has no job %s", id, name))
	}
	return builtJob{g, id, build.GetCommit(), build.GetJobs()[i]}, nil
}

// A move is a change of commit in a project that a job uses.
type move struct{ guard, from, to string }

func movesSince(before, now []*kilnv1.Use) (moves []move) {
	for _, is := range now {
		if was := sameBranchAs(is, before); was != nil && was.GetCommit() != is.GetCommit() {
			moves = append(moves, move{is.GetGuard(), was.GetCommit(), is.GetCommit()})
		}
	}
	return moves
}

// sameBranchAs returns nil if the recipe has since chosen another branch, tag or project.
func sameBranchAs(use *kilnv1.Use, others []*kilnv1.Use) *kilnv1.Use {
	for _, other := range others {
		isSame := other.GetBranch() == use.GetBranch() && (use.GetBranch() != "" || other.GetCommit() == use.GetCommit())
		if isSame && other.GetName() == use.GetName() && other.GetGuard() == use.GetGuard() {
			return other
		}
	}
	return nil
}

// A culprit is the first commit with a failure.
type culprit struct {
	revision.Culprit
	// guard is set if the commit is in a project that the broken one uses.
	guard string
	// build has the commit, and the failure.
	build uint64
}

// A search builds a broken job again, with earlier commits of its own project or of one that it uses.
type search struct {
	broken  builtJob
	failure bisect.Failure
	// goodUses are those of the job's last pass.
	goodUses []*kilnv1.Use

	// mu is held from when a commit is exported until it has been stored. It also guards the maps.
	mu        sync.Mutex
	exporters map[*guard]*revision.Exporter
	// builds has the probe of each commit.
	builds map[string]uint64
}

// A substitute is the commit that a probe has in the place of one of the broken build's.
type substitute struct {
	guard     *guard
	replaces  string
	candidate revision.Candidate
}

func (g *guard) bisect(ctx context.Context, broken builtJob, change *kilnv1.GuardChange) (culprit, error) {
	good, moves := change.GetGoodCommit(), movesSince(change.GetGoodUses(), broken.job.GetUses())
	failure, found := bisect.FailureOf(broken.job)
	if !found {
		return culprit{}, errors.New("the job has no root cause to look for")
	}
	s := &search{broken: broken, failure: failure, goodUses: change.GetGoodUses(), exporters: map[*guard]*revision.Exporter{}, builds: map[string]uint64{}}
	defer s.removeCheckouts()
	if len(moves) > 0 && good != broken.commit { // Both have moved. If the good commit fails now too, it is not this project's fault.
		verdict, err := s.probe(ctx, substitute{g, broken.commit, revision.Candidate{Commit: good}})
		if err != nil {
			return culprit{}, err
		} else if verdict != bisect.Bad {
			moves = nil
		}
	}
	if len(moves) == 0 {
		return s.within(ctx, g, good, broken.commit)
	}
	s.broken.commit = good // The newer commit may need the newer versions of what it uses.
	return s.withinUsed(ctx, moves)
}

// withinUsed searches each project that has moved, until the older commit of one is good.
func (s *search) withinUsed(ctx context.Context, moves []move) (found culprit, err error) {
	for _, m := range moves {
		var used *guard
		if used, err = s.broken.guard.guards.find(m.guard); err == nil {
			found, err = s.within(ctx, used, m.from, m.to)
		}
		if found.guard = m.guard; !errtype.Is[*bisect.AlreadyBadError](err) {
			break
		}
	}
	if errors.Is(err, revision.ErrNotAhead) {
		err = fmt.Errorf("%s was moved back", found.guard)
	}
	return found, err
}

// within searches the commits of one guard's repository.
func (s *search) within(ctx context.Context, g *guard, good, bad string) (culprit, error) {
	if err := errors.Join(g.mirror.Need(ctx, bad), g.mirror.Need(ctx, good)); err != nil {
		return culprit{}, err
	}
	graph, err := revision.Between(ctx, g.mirror.GitDir(), good, bad)
	if err != nil {
		return culprit{}, err
	}
	found, err := revision.Bisector{
		Exporter: s.exporterOf(g),
		Probe: func(ctx context.Context, c revision.Candidate) (bisect.Verdict, error) {
			return s.probe(ctx, substitute{g, bad, c})
		},
		Width: func() int {
			return g.Farm.FreeNodes(kilnv1.GuardOwner(s.broken.guard.name), s.broken.job.GetRequirements())
		},
	}.Find(ctx, graph)
	return culprit{Culprit: found, build: cmp.Or(s.builds[found.Hash], s.broken.build)}, err
}

// exporterOf returns the search's own checkout of a repository. The caller holds mu, unless no probe runs.
func (s *search) exporterOf(g *guard) *revision.Exporter {
	if s.exporters[g] == nil {
		s.exporters[g] = g.exporter("bisect-"+s.broken.guard.name, g.mirror.Locator())
		_ = disk.RemoveAll(s.exporters[g].Dir) // A crash may have left git's lock there.
	}
	return s.exporters[g]
}

func (s *search) removeCheckouts() {
	for _, exporter := range s.exporters {
		_ = disk.RemoveAll(exporter.Dir)
	}
}

// probe leaves its build running if the guard stops. The search then starts anew, and gets the same builds by their keys.
func (s *search) probe(ctx context.Context, with substitute) (bisect.Verdict, error) {
	g := s.broken.guard
	build, err := s.submitProbe(ctx, with)
	if errtype.Is[*recipe.Error](err) { // That commit's own recipe is invalid, or lacks the job.
		return bisect.Skip, nil
	} else if err != nil {
		return bisect.Skip, err
	}
	err = g.Farm.Watch(ctx, &kilnv1.WatchBuildRequest{Id: build.GetId()}, func(news *kilnv1.WatchBuildResponse) error {
		build = news.GetBuild()
		return nil
	})
	if err != nil && g.life.Err() == nil {
		g.cancel(build.GetId())
	}
	return s.failure.Judge(build), err
}

func (s *search) submitProbe(ctx context.Context, with substitute) (*kilnv1.Build, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	build, err := s.submitAgain(s.broken, with)
	if with.candidate.Submodule == "" {
		s.builds[with.candidate.Commit] = build.GetId()
	}
	return build, err
}

// submitAgain builds a job with a substitute. First it does so for each job below it in the stack that the substitute changes.
func (s *search) submitAgain(b builtJob, with substitute) (*kilnv1.Build, error) {
	g, candidate := b.guard, revision.Candidate{Commit: b.commit}
	if g == with.guard && b.commit == with.replaces {
		candidate = with.candidate
	}
	key := blob.Sum(fmt.Appendf(nil, "%d %q %d %q %q %q", s.broken.build, s.broken.commit, b.build, b.job.GetName(), with.guard.name, with.candidate))
	request := g.request(key.String(), b.job.GetName())
	request.PreferredArch, request.UsedBuilds, request.OnlyForUse = b.job.LastAttempt().GetArch(), map[string]uint64{}, b.build != s.broken.build
	if !request.GetOnlyForUse() {
		request.Overrides.Until = s.failure.Step
	}
	for _, use := range b.job.GetUses() {
		if b.build == s.broken.build && sameBranchAs(use, s.goodUses) == nil { // Each commit's recipe chooses.
			continue
		}
		id, err := s.buildFor(use, with)
		if err != nil {
			return nil, err
		}
		request.UsedBuilds[use.GetName()] = id
	}
	exporter := s.exporterOf(g)
	exporter.Pins = candidate.Pins()
	// An export that is cut off starts from nothing the next time, so only the guard's end does that.
	c, err := g.checkOut(g.life, exporter, candidate.Commit, "")
	if err != nil {
		return nil, err
	}
	return g.submitCommit(g.life, c, g.order(kilnv1.OriginBisect), request)
}

// buildFor returns the build that a probe gets for a use.
func (s *search) buildFor(use *kilnv1.Use, with substitute) (uint64, error) {
	isReplaced := func(u *kilnv1.Use) bool { return u.GetGuard() == with.guard.name && u.GetCommit() == with.replaces }
	g, _ := with.guard.guards.find(use.GetGuard())
	if g == nil || use.GetIndirect() {
		return use.GetBuildId(), nil
	}
	used, err := g.builtJob(use.GetBuildId(), use.GetJob())
	if err != nil || !isReplaced(use) && !slices.ContainsFunc(used.job.GetUses(), isReplaced) {
		return use.GetBuildId(), err
	}
	build, err := s.submitAgain(used, with)
	return build.GetId(), err
}
