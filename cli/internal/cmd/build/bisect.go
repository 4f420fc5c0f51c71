package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/submit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// BisectCommand is 'kiln bisect'.
func BisectCommand(a *app.App) *cobra.Command {
	o := &submit.Options{}
	var good, bad, test string
	var repeat int32
	command := &cobra.Command{
		Use:   "bisect [DIR] --good REV [--bad REV] [-- CONFIGURE-ARGS]",
		Short: "Find the commit that brought a failure",
		Long: `Build the bad revision, and find the first commit that has the root cause of its first failed job.
A commit that is broken in another way is skipped. Your checkout is not touched, and its uncommitted edits do not count;
but every commit is built with the recipe that is on disk now.

With --test, only that test or run decides, however it fails. A commit that does not have the test yet is a good one.

The exit code is 0 if a commit was found, and 1 if the bad revision passes or the good one has the failure too.`,
		Example:           "  kiln bisect --good v1.17.0\n  kiln bisect --good origin/main --bad topic -t power9\n  kiln bisect --good v1.17.0 --test test/ring --repeat 20",
		Args:              o.ReadArgs,
		ValidArgsFunction: complete.Dirs,
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
			if test != "" {
				o.Overrides.Tests = &kilnv1.TestOptions{Only: []string{test}, Repeat: repeat}
			} else if repeat != 1 {
				return exit.Usagef("--repeat is only for --test")
			}
			return submit.New(a).Bisect(ctx, o, good, bad)
		}),
	}
	command.Flags().StringVar(&good, "good", "", "a revision `REV` that does not have the failure")
	command.Flags().StringVar(&bad, "bad", "HEAD", "a revision `REV` that has it")
	command.Flags().StringVar(&test, "test", "", "follow the test `NAME`, and no other failure")
	command.Flags().Int32Var(&repeat, "repeat", 1, "run that test `N` times on each commit, for one that fails only now and then")
	cobra.CheckErr(command.MarkFlagRequired("good"))
	submit.AddRecipeFlags(a, command, o)
	command.MarkFlagsMutuallyExclusive("test", "until")
	return command
}
