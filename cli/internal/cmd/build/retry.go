package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/jobselect"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// RetryCommand is 'kiln retry'.
func RetryCommand(a *app.App) *cobra.Command {
	var request kilnv1.RetryBuildRequest
	var o follow.Options
	command := &cobra.Command{
		Use:               "retry ID",
		Short:             "Build an earlier build's tree again",
		Long:              "Start a new build of an earlier one's tree and recipe, whatever is on disk now, and follow it.",
		Example:           "  kiln retry 42\n  kiln retry 42 -t power9 --clean",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE: a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error {
			request.Id = id
			build, err := a.Farm.Retry(ctx, &request)
			if err != nil {
				return err
			}
			a.Status.Linef("Build %d is a retry of build %d.", build.GetId(), id)
			go a.Farm.OfferToSendHistory(ctx, build.GetId(), follow.PackFromHere)
			follower := follow.New(a)
			if build, err = follower.AwaitNew(ctx, build, o); err != nil {
				return err
			}
			return follower.ReportNew(ctx, build, o)
		}),
	}
	jobselect.AddFlag(a, command, &request.Targets)
	command.Flags().BoolVar(&request.Clean, "clean", false, "reuse nothing from earlier builds")
	o.AddFlags(command)
	return command
}
