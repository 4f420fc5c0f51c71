// Package guard has the commands below 'kiln guard'.
package guard

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Command is 'kiln guard'.
func Command(a *app.App) *cobra.Command {
	names := complete.FromFarm(a, guardNames)
	return cmdline.Parent("guard", "Have the coordinator build a repository's branches by itself", "  kiln guard add https://github.com/openucx/ucx\n  kiln guard ls",
		addGuardCommand(a),
		&cobra.Command{Use: "ls", Short: "List the guards, and how their branches fare", Example: "  kiln guard ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listGuards)},
		&cobra.Command{
			Use: "show NAME", Short: "Show a guard, what is broken and by which commit", Example: "  kiln guard show ucx",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(showGuard),
		},
		runGuardCommand(a),
		&cobra.Command{
			Use: "rm NAME", Short: "Remove a guard, and cancel its builds", Example: "  kiln guard rm ucx",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(removeGuard),
		},
	)
}

func listGuards(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListGuards(ctx, &kilnv1.ListGuardsRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetGuards(), view.OfGuard, "No guards. 'kiln guard add' makes one.", view.Guards)
}

func guardNames(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListGuards(ctx, &kilnv1.ListGuardsRequest{})
	return view.Each(reply.GetGuards(), func(s *kilnv1.GuardStatus) string { return s.GetGuard().GetName() })
}

func showGuard(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.GetGuard(ctx, &kilnv1.GetGuardRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return printGuard(a, reply.GetStatus())
}

func printGuard(a *app.App, status *kilnv1.GuardStatus) error {
	return app.Output(a, view.OfGuard(status), func() { view.GuardDetails(a.Out, status) })
}

func runGuardCommand(a *app.App) *cobra.Command {
	var ref string
	command := &cobra.Command{
		Use: "run NAME", Short: "Have a guard build its branches now, changed or not", Example: "  kiln guard run ucx\n  kiln guard run ucx --ref v1.17.0",
		Args: cmdline.Takes("NAME"), ValidArgsFunction: complete.FromFarm(a, guardNames),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			reply, err := a.Farm.RunGuard(ctx, &kilnv1.RunGuardRequest{Name: args[0], Ref: ref})
			if err != nil {
				return err
			}
			return printGuard(a, reply.GetStatus())
		}),
	}
	command.Flags().StringVar(&ref, "ref", "", "build only the branch or the tag of this `NAME`, or the pull request of this number")
	return command
}

func removeGuard(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RemoveGuard(ctx, &kilnv1.RemoveGuardRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Removed", args[0])
}
