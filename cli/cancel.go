package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID",
		Short:             "Cancel a build",
		Long:              "Cancel a build, and wait until its jobs have stopped. They get TERM, and KILL after a grace.",
		Example:           "  kiln cancel 42",
		Args:              takes("ID"),
		ValidArgsFunction: a.completeFromFarm(a.buildIDs),
		RunE:              a.runOnBuild(a.cancel),
	}
}

func (a *app) cancel(ctx context.Context, id uint64) error {
	if err := a.farm.Cancel(ctx, id); err != nil {
		return err
	}
	build, err := a.farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id}, func(*kilnv1.WatchBuildResponse) {})
	if err != nil {
		return err
	}
	return output(a, view.OfBuild(build), func() {
		if build.GetState() == kilnv1.State_STATE_CANCELLED {
			a.out.Linef("Build %d is cancelled.", id)
		} else {
			a.out.Linef("Build %d has ended: it %s.", id, build.GetState().Word())
		}
	})
}
