package inspect

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/compare"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// DiffCommand is 'kiln diff'.
func DiffCommand(a *app.App) *cobra.Command {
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
		Args:              cmdline.Takes("A", "B"),
		ValidArgsFunction: complete.FromFarm(a, buildsAndReleases),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			return runDiff(ctx, a, args[0], args[1], all)
		}),
	}
	command.Flags().BoolVarP(&all, "all", "a", false, "print long lists and values in full")
	return command
}

func runDiff(ctx context.Context, a *app.App, nameOfA, nameOfB string, all bool) error {
	from, err := findSide(ctx, a, nameOfA)
	if err != nil {
		return err
	}
	to, err := findSide(ctx, a, nameOfB)
	if err != nil {
		return err
	}
	pairs, err := pairJobs(from, to)
	if err != nil {
		return err
	}
	diff := view.Diff{A: from.view(pairs), B: to.view(pairs)}
	if diff.Jobs, err = comparePairs(ctx, a, from, to, pairs); err != nil {
		return err
	}
	return cmp.Or(app.Output(a, diff, func() { view.WriteDiff(a.Out, diff, all) }), exitForABI(diff.Jobs))
}

func comparePairs(ctx context.Context, a *app.App, from, to *diffSide, pairs []jobPair) (compared []*compare.Pair, err error) {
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
		before, err := loadJob(ctx, a, from, jobs[0], blobs)
		if err != nil {
			return nil, err
		}
		after, err := loadJob(ctx, a, to, jobs[1], blobs)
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

func loadJob(ctx context.Context, a *app.App, side *diffSide, job *kilnv1.Job, blobs *blob.Store) (compare.Side, error) {
	id := side.build.GetId()
	kept, err := a.Farm.GetJobRecord(ctx, &kilnv1.GetJobRecordRequest{Id: id, Job: job.GetName()})
	return compare.Side{Label: side.name + ":" + job.GetName(), Build: side.build, Job: job, Kept: kept,
		Fetch: func(paths []string) error { return a.Farm.FetchInstalled(ctx, id, job.GetName(), paths, blobs) }}, err
}

func exitForABI(pairs []*compare.Pair) error {
	verdicts := view.Each(pairs, func(p *compare.Pair) compare.ABI { return p.ABI })
	if slices.Contains(verdicts, compare.Broken) {
		return exit.Failed
	} else if slices.Contains(verdicts, compare.Unknown) {
		return exit.NoVerdict
	}
	return nil
}
