package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/compare"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) diffCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two builds, releases or jobs",
		Long: `Say how B differs from A: in its shared libraries' SONAMEs and symbols, findings, recipe, toolchain, SDKs,
configure's results, warnings and installed files. Each is a build's id or a release's name, with :JOB for one of its jobs.
Whole builds are paired job by job.

The exit code is 1 if B breaks A's ABI, and 3 if that cannot be told, as when one of them installed nothing.
Other differences leave it 0.`,
		Example:           "  kiln diff 41 42\n  kiln diff 42:x86 42:power9\n  kiln diff ucx-1.18.0 42 --all",
		Args:              takes("A", "B"),
		ValidArgsFunction: a.completeFromFarm(a.buildsAndReleases),
		RunE:              a.runOnFarm(func(ctx context.Context, args []string) error { return a.diff(ctx, args[0], args[1], all) }),
	}
	command.Flags().BoolVarP(&all, "all", "a", false, "print long lists and values in full")
	return command
}

func (a *app) diff(ctx context.Context, nameOfA, nameOfB string, all bool) error {
	from, err := a.findSide(ctx, nameOfA)
	if err != nil {
		return err
	}
	to, err := a.findSide(ctx, nameOfB)
	if err != nil {
		return err
	}
	pairs, err := pairJobs(from, to)
	if err != nil {
		return err
	}
	diff := view.Diff{A: from.view(pairs), B: to.view(pairs)}
	if diff.Jobs, err = a.comparePairs(ctx, from, to, pairs); err != nil {
		return err
	}
	return cmp.Or(output(a, diff, func() { view.WriteDiff(a.out, diff, all) }), exitForABI(diff.Jobs))
}

func (a *app) comparePairs(ctx context.Context, from, to *diffSide, pairs []jobPair) (compared []*compare.Pair, err error) {
	scratch, err := os.MkdirTemp("", "kiln-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	blobs, err := blob.OpenStore(scratch, blob.Cache)
	if err != nil {
		return nil, err
	}
	for _, jobs := range pairs {
		before, err := a.loadJob(ctx, from, jobs[0], blobs)
		if err != nil {
			return nil, err
		}
		after, err := a.loadJob(ctx, to, jobs[1], blobs)
		if err != nil {
			return nil, err
		}
		pair, err := compare.Jobs(before, after, blobs)
		if err != nil {
			return nil, err
		}
		compared = append(compared, pair)
	}
	return compared, nil
}

func (a *app) loadJob(ctx context.Context, side *diffSide, job *kilnv1.Job, blobs *blob.Store) (compare.Side, error) {
	id := side.build.GetId()
	kept, err := a.farm.GetJobRecord(ctx, &kilnv1.GetJobRecordRequest{Id: id, Job: job.GetName()})
	return compare.Side{Label: side.name + ":" + job.GetName(), Build: side.build, Job: job, Kept: kept,
		Fetch: func(paths []string) error { return a.farm.FetchInstalled(ctx, id, job.GetName(), paths, blobs) }}, err
}

func exitForABI(pairs []*compare.Pair) error {
	verdicts := view.Each(pairs, func(p *compare.Pair) compare.ABI { return p.ABI })
	if slices.Contains(verdicts, compare.Broken) {
		return exitFailed
	} else if slices.Contains(verdicts, compare.Unknown) {
		return exitNoVerdict
	}
	return nil
}
