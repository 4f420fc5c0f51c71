// Package inspect has the commands that look at builds, logs and installed trees.
package inspect

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/view"
)

// ShowCommand is 'kiln show'.
func ShowCommand(a *app.App) *cobra.Command {
	var junit string
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a build with its jobs and steps",
		Long: `Show a build with its jobs and steps, why each step ran or what it reused, and where the time went.

Beside the steps, queue is the wait for a node, sync brings the workspace up to date, reuse finds what
is stale and undoes it, and upload sends the outputs. A running job has a
percentage and the time left, if its node has run it before.`,
		Example:           "  kiln show 42\n  kiln show 42 --json | jq -r '.jobs[] | .name + \" \" + .state'",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE: a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error {
			build, err := a.Farm.Build(ctx, id)
			if err != nil {
				return err
			}
			return cmp.Or(app.Output(a, view.OfBuild(build), func() { view.Details(a.Out, build) }), follow.New(a).ReportToCI(ctx, build, junit))
		}),
	}
	follow.AddJUnitFlag(command, &junit)
	return command
}
