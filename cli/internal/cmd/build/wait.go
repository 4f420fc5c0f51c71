package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/follow"
)

// WaitCommand is 'kiln wait'.
func WaitCommand(a *app.App) *cobra.Command {
	var o follow.Options
	command := &cobra.Command{
		Use:               "wait ID",
		Short:             "Follow a build to its verdict",
		Long:              "Follow a build to its verdict, and exit as 'kiln build' does. Ctrl-C leaves the build running.",
		Example:           "  id=$(kiln build --detach)\n  kiln wait $id",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE:              a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error { return follow.New(a).Wait(ctx, id, o) }),
	}
	o.AddReportFlags(command)
	return command
}
