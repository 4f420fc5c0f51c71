package release

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func releaseWaitCommand(a *app.App) *cobra.Command {
	var verbose bool
	command := &cobra.Command{
		Use:               "wait NAME",
		Short:             "Follow a release to its end",
		Long:              "Follow a release to its end, and exit as 'kiln release create' does. Ctrl-C leaves it running.",
		Example:           "  kiln release wait ucx-1.18.0",
		Args:              cmdline.Takes("NAME"),
		ValidArgsFunction: complete.FromFarm(a, complete.ReleaseNames),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			return followRelease(ctx, follow.New(a), args[0], verbose)
		}),
	}
	follow.AddVerboseFlag(command, &verbose)
	return command
}

func followRelease(ctx context.Context, f *follow.Follower, name string, verbose bool) error {
	release, err := f.Farm.AwaitRelease(ctx, name, func(*kilnv1.Release) bool { return true })
	if err != nil {
		return err
	}
	if !release.GetState().Ended() {
		if err = followBuildsOf(ctx, f, name, verbose); err == nil {
			release, err = f.Farm.AwaitRelease(ctx, name, func(*kilnv1.Release) bool { return false })
		}
	}
	if err != nil {
		return fmt.Errorf("%w; 'kiln release wait %s' takes the release up again", err, name)
	}
	return cmp.Or(app.Output(f.App, view.OfRelease(release), func() { view.ReleaseOutcome(f.Out, release) }), exit.ForState(release))
}

// followBuildsOf shows a release's builds on stderr. It stops at the build that made the release fail, since the others are cancelled.
func followBuildsOf(ctx context.Context, f *follow.Follower, name string, verbose bool) error {
	aside := f.OnStderr(f.TreeDir)
	for shown := 0; ; shown++ {
		release, err := f.Farm.AwaitRelease(ctx, name, func(r *kilnv1.Release) bool { return len(r.OwnBuilds()) > shown })
		if err != nil || len(release.OwnBuilds()) <= shown {
			return err
		}
		id := release.OwnBuilds()[shown]
		if shown > 0 {
			f.Status.Linef("\nBuild %d %s.", id, view.PurposeOf(release, id))
		}
		build, err := f.Track(ctx, id, f.NewProgress(verbose), verbose, func(*kilnv1.Build) {})
		if err != nil {
			return err
		} else if build.GetState() == kilnv1.State_STATE_CANCELLED {
			continue
		}
		aside.Conclude(ctx, build, !verbose)
		if build.GetState() != kilnv1.State_STATE_PASSED {
			return nil
		}
	}
}
