package lab

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PoolCommand is 'kiln pool'.
func PoolCommand(a *app.App) *cobra.Command {
	return cmdline.Parent("pool", "Start agents through Slurm, as jobs need them", "  kiln pool --config pool.yaml\n  kiln pool ls",
		&cobra.Command{Use: "ls", Short: "List what the pools offer, and their allocations", Example: "  kiln pool ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listPools)},
		&cobra.Command{
			Use: "rm NAME", Short: "Forget a pool that is not running, and its nodes", Example: "  kiln pool rm hpc",
			Args: cmdline.Takes("NAME"), RunE: a.RunOnFarm(removePool),
		},
	)
}

func listPools(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListPools(ctx, &kilnv1.ListPoolsRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetOffers(), view.OfOffer, "No pools. 'kiln pool --help' says how to add one.", view.Offers)
}

func removePool(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RemovePool(ctx, &kilnv1.RemovePoolRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Removed", args[0])
}
