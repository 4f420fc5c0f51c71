package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
)

func (a *app) showCommand() *cobra.Command {
	var junit string
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a build with its jobs and steps",
		Long: `Show a build with its jobs and steps, why each step ran or what it reused, and where the time went.

Beside the steps, queue is the wait for a node, sync brings the workspace up to date, reuse finds what
is stale and undoes it, and upload sends the outputs. A running job has a
percentage and the time left, if its node has run it before.`,
		Example:           "  kiln show 42\n  kiln show 42 --json | jq -r '.jobs[] | .name + \" \" + .state'",
		Args:              takes("ID"),
		ValidArgsFunction: a.completeFromFarm(a.buildIDs),
		RunE: a.runOnBuild(func(ctx context.Context, id uint64) error {
			build, err := a.farm.Build(ctx, id)
			if err != nil {
				return err
			}
			return cmp.Or(output(a, view.OfBuild(build), func() { view.Details(a.out, build) }), a.reportToCI(ctx, build, junit))
		}),
	}
	addJUnitFlag(command, &junit)
	return command
}
