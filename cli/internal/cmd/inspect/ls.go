package inspect

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type lsOptions struct {
	limit                       int
	user, state, recipe, branch string
}

// LsCommand is 'kiln ls'.
func LsCommand(a *app.App) *cobra.Command {
	var o lsOptions
	command := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List builds, the newest first",
		Example: "  kiln ls\n  kiln ls --state failed --recipe ucx -n 5",
		Args:    cmdline.Takes(),
		RunE:    a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error { return runLs(ctx, a, o) }),
	}
	command.Flags().IntVarP(&o.limit, "limit", "n", 50, "list at most `N` builds; 0 for all")
	command.Flags().StringVar(&o.user, "user", "", "only the builds of `USER`")
	command.Flags().StringVar(&o.state, "state", "", "only builds in `STATE`: queued, running, passed, failed, errored or cancelled")
	command.Flags().StringVar(&o.recipe, "recipe", "", "only builds of the recipe or project `NAME`")
	command.Flags().StringVar(&o.branch, "branch", "", "only builds of `BRANCH`")
	complete.Flag(command, "state", complete.Words("queued", "running", "passed", "failed", "errored", "cancelled"))
	return command
}

func runLs(ctx context.Context, a *app.App, o lsOptions) error {
	state := kilnv1.State(cmdline.Enum(kilnv1.State_value, "STATE_", o.state))
	if o.state != "" && state == kilnv1.State_STATE_UNSPECIFIED {
		return exit.Usagef("%q is not a state; use queued, running, passed, failed, errored or cancelled", o.state)
	} else if o.limit < 0 {
		return exit.Usagef("--limit cannot be negative; 0 lists all builds")
	}
	var builds []*kilnv1.Build
	var before uint64
	for more := true; more; more = before != 0 && (o.limit == 0 || len(builds) < o.limit) {
		page, err := a.Farm.ListBuilds(ctx, &kilnv1.ListBuildsRequest{
			PageSize: int32(min(o.limit-len(builds), 1000)), BeforeId: before, Owner: o.user, State: state, RecipeName: o.recipe, Branch: o.branch,
		})
		if err != nil {
			return err
		}
		builds, before = append(builds, page.GetBuilds()...), page.GetNextBeforeId()
	}
	if before != 0 {
		defer a.Status.Linef("These are the newest %d; -n 0 lists all.", len(builds))
	}
	return app.OutputList(a, builds, view.OfBuild, "No builds. 'kiln build' starts one.", view.Builds)
}
