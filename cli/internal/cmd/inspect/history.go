package inspect

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// HistoryCommand is 'kiln history'.
func HistoryCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "history TEST [ID]",
		Short: "Show since when a test fails, and on which targets",
		Long: `Show what came of one test in a build, and in the earlier builds with the same owner, recipe and branch.
TEST is a name that 'kiln show --tests' lists. Without ID, the build is this tree's last.`,
		Example: "  kiln history test/ring\n  kiln history 'unit:Ring.Wraps' 42",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return exit.Usagef("TEST is missing")
			}
			return cmdline.TakesAtMost("TEST", "ID")(command, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return a.RunOnLastBuild(func(ctx context.Context, a *app.App, id uint64) error { return runHistory(ctx, a, id, args[0]) })(command, args[1:])
		},
	}
}

func runHistory(ctx context.Context, a *app.App, id uint64, test string) error {
	reply, err := a.Farm.GetTestHistory(ctx, &kilnv1.GetTestHistoryRequest{Id: id, Test: strings.ToValidUTF8(test, "?")})
	if err != nil {
		return err
	}
	hint := fmt.Sprintf("No test of that name has run in the %s with tests; 'kiln show %d --tests' has the names.", english.Plural(int(reply.GetBuilds()), "build", ""), id)
	return app.OutputList(a, reply.GetJobs(), view.OfTestHistory, hint, view.TestHistories)
}
