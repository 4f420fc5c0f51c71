package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A bisection is one run of `kiln bisect`.
type bisection struct {
	*Submitter
	tree    Project
	request *kilnv1.SubmitBuildRequest
	failure bisect.Failure
	wanted  *kilnv1.Requirements

	// mu is held from when a commit is exported until it has been sent.
	mu       sync.Mutex
	exporter *revision.Exporter
	probes   []view.Probe
}

// Bisect finds the first commit between good and bad that has bad's failure, and prints it.
func (s *Submitter) Bisect(ctx context.Context, o *Options, good, bad string) error {
	b, err := s.newBisection(ctx, o)
	if err != nil {
		return err
	}
	good, goodErr := revision.Resolve(ctx, git.In(b.tree.dir), good)
	bad, badErr := revision.Resolve(ctx, git.In(b.tree.dir), bad)
	if err := cmp.Or(goodErr, badErr); err != nil {
		return exit.AsUsage(err)
	}
	graph, err := revision.Between(ctx, b.exporter.GitDir, good, bad)
	if err != nil {
		return exit.AsUsage(err)
	} else if err := b.findFailure(ctx, bad); err != nil {
		return err
	}
	s.Status.Linef("\nLooking among %s for this, in %s: %s", english.Plural(len(graph), "commit", ""), b.failure.Job, b.failure.Summary)
	found, err := revision.Bisector{Exporter: b.exporter, Probe: b.probe, Width: func() int { return b.freeNodes(ctx) }}.Find(ctx, graph)
	if err != nil {
		return b.explainFailure(err)
	}
	result := view.Bisection{Culprit: view.OfCulprit(found), Job: b.failure.Job, Fingerprint: b.failure.Fingerprint, Summary: b.failure.Summary}
	if found.Inner != nil {
		result.Submodule = &view.SubmoduleCulprit{Path: found.Submodule, Culprit: view.OfCulprit(*found.Inner)}
	}
	result.Probes = append([]view.Probe{}, b.probes...)
	return app.Output(s.App, result, func() { view.BisectionReport(s.Out, result) })
}

func (s *Submitter) newBisection(ctx context.Context, o *Options) (*bisection, error) {
	dir, err := worktree.Find(o.Dir)
	if err != nil {
		return nil, err
	}
	farm, err := s.Farm.Farm(ctx)
	if err != nil {
		return nil, err
	}
	b := &bisection{Submitter: s, tree: workingTree(dir, farm.GetLimits())}
	s.TreeDir = worktree.PathFromHere(dir)
	if b.exporter, err = s.newExporter(ctx, dir); err == nil {
		b.request, err = s.Request(o, b.tree)
		b.request.Bisection = true
	}
	return b, err
}

// findFailure builds the bad commit, and narrows the request to what it takes to see its failure.
func (b *bisection) findFailure(ctx context.Context, bad string) error {
	p, err := export(ctx, b.exporter, bad, "", b.tree)
	if err != nil {
		return err
	}
	build, err := b.buildWithStack(ctx, b.request, p, follow.Options{})
	if err != nil {
		return err
	}
	for _, job := range build.GetJobs() {
		failure, failed, err := b.failureOf(ctx, build, job)
		if err != nil {
			return err
		} else if failed {
			b.failure, b.wanted = failure, job.GetRequirements()
			b.request.Overrides.Targets, b.request.Overrides.Until = []string{failure.Job}, cmp.Or(failure.Step, b.request.GetOverrides().GetUntil())
			b.request.PreferredArch = job.LastAttempt().GetArch()
			return nil
		}
	}
	if b.followsTest() && slices.ContainsFunc(build.GetJobs(), bisect.HasNoSuchTest) {
		return fmt.Errorf("%.12s has no test that matches --test; 'kiln show --tests' lists a build's tests", bad)
	} else if build.GetState() == kilnv1.State_STATE_PASSED {
		b.Status.Linef("kiln: %.12s passes, so there is nothing to find; commit the edits that fail, or give --bad or -t", bad)
		return exit.Failed
	}
	return fmt.Errorf("build %d gave %.12s no failure of its own to look for; see 'kiln show %[1]d'", build.GetId(), bad)
}

func (b *bisection) followsTest() bool { return b.request.GetOverrides().GetTests() != nil }

func (b *bisection) failureOf(ctx context.Context, build *kilnv1.Build, job *kilnv1.Job) (failure bisect.Failure, failed bool, _ error) {
	if !b.followsTest() {
		failure, failed = bisect.FailureOf(job)
		return failure, failed, nil
	}
	results, err := b.Farm.Tests(ctx, build.GetId(), job)
	if tests := kilnv1.FailedTests(results); len(tests) > 0 {
		name := tests[0].GetName()
		failure, failed = bisect.Failure{Job: job.GetName(), Summary: "The test " + name + " fails.", Fingerprint: finding.Fingerprint(finding.TestFailure, name, tests[0].GetSignal())}, true
	}
	return failure, failed, err
}

func (b *bisection) judge(ctx context.Context, build *kilnv1.Build) (bisect.Verdict, error) {
	i := slices.IndexFunc(build.GetJobs(), func(job *kilnv1.Job) bool { return job.GetName() == b.failure.Job })
	if !b.followsTest() || i < 0 {
		return b.failure.Judge(build), nil
	}
	results, err := b.Farm.Tests(ctx, build.GetId(), build.GetJobs()[i])
	return bisect.JudgeTests(build.GetJobs()[i], results), err
}

func (b *bisection) explainFailure(err error) error {
	if older, ok := errors.AsType[*bisect.AlreadyBadError](err); ok {
		b.Status.Linef("kiln: %v; give --good an earlier revision", older)
		return exit.Failed
	}
	return err
}

func (b *bisection) freeNodes(ctx context.Context) int {
	reply, _ := b.Farm.GetFreeNodes(ctx, &kilnv1.GetFreeNodesRequest{Requirements: b.wanted}) // One at a time works too.
	return int(reply.GetNodes())
}

// probe builds a candidate. It cancels the build if ctx ends first.
func (b *bisection) probe(ctx context.Context, c revision.Candidate) (bisect.Verdict, error) {
	build, err := b.start(ctx, c)
	if err != nil {
		return bisect.Skip, err
	}
	id := build.GetId()
	if build, err = b.Farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id}, func(*kilnv1.WatchBuildResponse) {}); err != nil {
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = b.Farm.Cancel(lasting, id) // Else it only runs in vain.
		return bisect.Skip, err
	}
	verdict, err := b.judge(ctx, build)
	if err != nil {
		return bisect.Skip, err
	}
	probe := view.Probe{Commit: cmp.Or(c.Pinned, c.Commit), Submodule: c.Submodule, Build: view.ID(id), Verdict: verdict.String()}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probes = append(b.probes, probe)
	view.ProbeLine(b.Status, probe, build)
	return verdict, nil
}

func (b *bisection) start(ctx context.Context, c revision.Candidate) (*kilnv1.Build, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	b.exporter.Pins = c.Pins()
	// An export that is cut off starts from nothing the next time.
	checkout, err := b.exporter.Take(context.WithoutCancel(ctx), c.Commit, "", treeLimit(b.tree.limits))
	if err != nil {
		return nil, exit.AsUsage(err)
	}
	build, err := b.Farm.Submit(ctx, b.Farm.OfferBuild, proto.CloneOf(b.request), checkout, func(client.Transfer) {})
	if err == nil {
		_ = checkout.Remember() // Without it, the next one only reads more.
		go b.Farm.OfferToSendHistory(ctx, build.GetId(), b.betweenExports(packerOf(checkout, b.tree.limits)))
	}
	return build, err
}

// betweenExports makes a packer run only between two exports, because each export rewrites the tags that the packer reads.
func (b *bisection) betweenExports(pack client.Packer) client.Packer {
	return func(ctx context.Context, wanted []*kilnv1.Repository) (*tree.Snapshot, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		return pack(ctx, wanted)
	}
}
