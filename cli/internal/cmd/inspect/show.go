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
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ShowCommand is 'kiln show'.
func ShowCommand(a *app.App) *cobra.Command {
	var junit string
	var tests bool
	command := &cobra.Command{
		Use:   "show [ID]",
		Short: "Show a build with its jobs and steps",
		Long: `Show a build with its jobs and steps, why each step ran or what it reused, and where the time went.

Beside the steps, queue is the wait for a node, sync brings the workspace up to date, reuse finds what
is stale and undoes it, and upload sends the outputs. A running job has a
percentage and the time left, if its node has run it before. Without ID, the build is this tree's last.`,
		Example:           "  kiln show 42\n  kiln show --tests\n  kiln show 42 --json | jq -r '.jobs[] | .name + \" \" + .state'",
		Args:              cmdline.TakesAtMost("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE: a.RunOnLastBuild(func(ctx context.Context, a *app.App, id uint64) error {
			build, err := a.Farm.Build(ctx, id)
			if err != nil {
				return err
			}
			if tests {
				return cmp.Or(showTests(ctx, a, build), follow.New(a).ReportToCI(ctx, build, junit))
			}
			return cmp.Or(app.Output(a, view.OfBuild(build), func() { view.Details(a.Out, build) }), follow.New(a).ReportToCI(ctx, build, junit))
		}),
	}
	command.Flags().BoolVar(&tests, "tests", false, "list each test's result, and what the failed ones printed")
	follow.AddJUnitFlag(command, &junit)
	return command
}

func showTests(ctx context.Context, a *app.App, build *kilnv1.Build) error {
	tests, err := follow.TestsOf(ctx, a, build)
	if err != nil {
		return err
	}
	hint := "No test is known to have run in this build. Only a check step runs tests, which 'kiln test' adds."
	if !build.GetState().Ended() {
		hint = "No test has ended yet."
	}
	return app.OutputList(a, tests, view.OfTest, hint, view.Tests)
}
