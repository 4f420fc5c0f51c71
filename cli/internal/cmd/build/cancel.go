package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// CancelCommand is 'kiln cancel'.
func CancelCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID",
		Short:             "Cancel a build",
		Long:              "Cancel a build, and wait until its jobs have stopped. They get TERM, and KILL after a grace.",
		Example:           "  kiln cancel 42",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE:              a.RunOnBuild(runCancel),
	}
}

func runCancel(ctx context.Context, a *app.App, id uint64) error {
	if err := a.Farm.Cancel(ctx, id); err != nil {
		return err
	}
	build, err := a.Farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id}, func(*kilnv1.WatchBuildResponse) {})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfBuild(build), func() {
		if build.GetState() == kilnv1.State_STATE_CANCELLED {
			a.Out.Linef("Build %d is cancelled.", id)
		} else {
			a.Out.Linef("Build %d has ended: it %s.", id, build.GetState().Word())
		}
	})
}
