package inspect

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PinCommands are 'kiln pin' and 'kiln unpin'.
func PinCommands(a *app.App) []*cobra.Command {
	return []*cobra.Command{
		{
			Use: "pin ID", Short: "Keep a build, with its logs and outputs, for good", Example: "  kiln pin 42",
			Args: cmdline.Takes("ID"), ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
			RunE: a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error { return runPin(ctx, a, id, true) }),
		},
		{
			Use: "unpin ID", Short: "Let retention remove a build again", Example: "  kiln unpin 42",
			Args: cmdline.Takes("ID"), ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
			RunE: a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error { return runPin(ctx, a, id, false) }),
		},
	}
}

func runPin(ctx context.Context, a *app.App, id uint64, pinned bool) error {
	reply, err := a.Farm.PinBuild(ctx, &kilnv1.PinBuildRequest{Id: id, Pinned: pinned})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfBuild(reply.GetBuild()), func() {
		switch gone := view.RemovedParts(reply.GetBuild()); {
		case !pinned:
			a.Out.Linef("Build %d is not pinned.", id)
		case gone != "":
			a.Out.Linef("Build %d is pinned, but these were removed before: %s.", id, gone)
		default:
			a.Out.Linef("Build %d is pinned.", id)
		}
	})
}
