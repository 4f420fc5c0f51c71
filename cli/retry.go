package cli

import (
	"context"

	"github.com/spf13/cobra"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) retryCommand() *cobra.Command {
	var request kilnv1.RetryBuildRequest
	var o followOptions
	command := &cobra.Command{
		Use:               "retry ID",
		Short:             "Build an earlier build's tree again",
		Long:              "Start a new build of an earlier one's tree and recipe, whatever is on disk now, and follow it.",
		Example:           "  kiln retry 42\n  kiln retry 42 -t power9 --clean",
		Args:              takes("ID"),
		ValidArgsFunction: a.completeFromFarm(a.buildIDs),
		RunE: a.runOnBuild(func(ctx context.Context, id uint64) error {
			request.Id = id
			build, err := a.farm.Retry(ctx, &request)
			if err != nil {
				return err
			}
			a.status.Linef("Build %d is a retry of build %d.", build.GetId(), id)
			go a.farm.OfferToSendHistory(ctx, build.GetId(), packFromHere)
			if build, err = a.awaitNew(ctx, build, o); err != nil {
				return err
			}
			return a.reportNew(ctx, build, o)
		}),
	}
	a.addTargetFlag(command, &request.Targets)
	command.Flags().BoolVar(&request.Clean, "clean", false, "reuse nothing from earlier builds")
	o.addFlags(command)
	return command
}
