package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) bisectCommand() *cobra.Command {
	o := &buildOptions{}
	var good, bad string
	command := &cobra.Command{
		Use:   "bisect [DIR] --good REV [--bad REV] [-- CONFIGURE-ARGS]",
		Short: "Find the commit that brought a failure",
		Long: `Build the bad revision, and find the first commit that has the root cause of its first failed job.
A commit that is broken in another way is skipped. Your checkout is not touched, and its uncommitted edits do not count;
but every commit is built with the recipe that is on disk now.

The exit code is 0 if a commit was found, and 1 if the bad revision passes or the good one has the failure too.`,
		Example:           "  kiln bisect --good v1.17.0\n  kiln bisect --good origin/main --bad topic -t power9",
		Args:              o.readArgs,
		ValidArgsFunction: completeDirs,
		RunE:              a.runOnFarm(func(ctx context.Context, _ []string) error { return a.bisect(ctx, o, good, bad) }),
	}
	command.Flags().StringVar(&good, "good", "", "a revision `REV` that does not have the failure")
	command.Flags().StringVar(&bad, "bad", "HEAD", "a revision `REV` that has it")
	cobra.CheckErr(command.MarkFlagRequired("good"))
	a.addRecipeFlags(command, o)
	return command
}

// A hunt is one run of `kiln bisect`.
type hunt struct {
	*app
	project project
	request *kilnv1.SubmitBuildRequest
	failure bisect.Failure
	wanted  *kilnv1.Requirements

	// mu is held from when a commit is exported until it has been sent.
	mu       sync.Mutex
	exporter *revision.Exporter
	probes   []view.Probe
}

func (a *app) bisect(ctx context.Context, o *buildOptions, good, bad string) error {
	h, err := a.newHunt(ctx, o)
	if err != nil {
		return err
	}
	good, goodErr := revision.Resolve(ctx, git.In(h.project.dir), good)
	bad, badErr := revision.Resolve(ctx, git.In(h.project.dir), bad)
	if err := cmp.Or(goodErr, badErr); err != nil {
		return usageError{err}
	}
	graph, err := revision.Between(ctx, h.exporter.GitDir, good, bad)
	if err != nil {
		return usageError{err}
	} else if err := h.findFailure(ctx, bad); err != nil {
		return err
	}
	a.status.Linef("\nLooking among %s for this, in %s: %s", english.Plural(len(graph), "commit", ""), h.failure.Job, h.failure.Summary)
	found, err := revision.Hunt{Exporter: h.exporter, Probe: h.probe, Width: func() int { return h.freeNodes(ctx) }}.Find(ctx, graph)
	if err != nil {
		return h.giveUp(err)
	}
	result := view.Bisection{Culprit: view.OfCulprit(found), Job: h.failure.Job, Fingerprint: h.failure.Fingerprint, Summary: h.failure.Summary}
	if found.Inner != nil {
		result.Submodule = &view.SubmoduleCulprit{Path: found.Submodule, Culprit: view.OfCulprit(*found.Inner)}
	}
	result.Probes = append([]view.Probe{}, h.probes...)
	return output(a, result, func() { view.BisectionReport(a.out, result) })
}

func (a *app) newHunt(ctx context.Context, o *buildOptions) (*hunt, error) {
	dir, err := treeDir(o.dir)
	if err != nil {
		return nil, err
	}
	farm, err := a.farm.Farm(ctx)
	if err != nil {
		return nil, err
	}
	h := &hunt{app: a, project: workingTree(dir, farm.GetLimits())}
	a.treeDir = wayTo(dir)
	if h.exporter, err = a.exporter(ctx, dir); err == nil {
		h.request, err = a.request(o, h.project)
		h.request.Bisection = true
	}
	return h, err
}

// findFailure builds the bad commit, and narrows the request to what it takes to see its failure.
func (h *hunt) findFailure(ctx context.Context, bad string) error {
	p, err := export(ctx, h.exporter, bad, "", h.project)
	if err != nil {
		return err
	}
	build, err := h.buildWithStack(ctx, h.request, p, followOptions{})
	if err != nil {
		return err
	}
	for _, job := range build.GetJobs() {
		if failure, failed := bisect.FailureOf(job); failed {
			h.failure, h.wanted = failure, job.GetRequirements()
			h.request.Overrides.Targets, h.request.Overrides.Until = []string{failure.Job}, cmp.Or(failure.Step, h.request.GetOverrides().GetUntil())
			h.request.PreferredArch = job.LastAttempt().GetArch()
			return nil
		}
	}
	if build.GetState() == kilnv1.State_STATE_PASSED {
		h.status.Linef("kiln: %.12s passes, so there is nothing to find; commit the edits that fail, or give --bad or -t", bad)
		return exitFailed
	}
	return fmt.Errorf("build %d gave %.12s no failure of its own to look for; see 'kiln show %[1]d'", build.GetId(), bad)
}

func (h *hunt) giveUp(err error) error {
	if older, ok := errors.AsType[*bisect.AlreadyBadError](err); ok {
		h.status.Linef("kiln: %v; give --good an earlier revision", older)
		return exitFailed
	}
	return err
}

func (h *hunt) freeNodes(ctx context.Context) int {
	reply, _ := h.farm.GetFreeNodes(ctx, &kilnv1.GetFreeNodesRequest{Requirements: h.wanted}) // One at a time works too.
	return int(reply.GetNodes())
}
