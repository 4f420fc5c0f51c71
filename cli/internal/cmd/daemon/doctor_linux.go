package daemon

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/agent"
	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/errtype"
)

// DoctorCommand is 'kiln doctor'.
func DoctorCommand(a *app.App) *cobra.Command {
	var fix bool
	command := &cobra.Command{
		Use:   "doctor [SDK-DIR]...",
		Short: "Show what an agent would find here, and what is wrong with its SDKs",
		Long: `Show what an agent would find on this machine, and what is wrong with its SDKs, or with those that you name.
The exit code is 1 if there is an error.`,
		Example:           "  kiln doctor\n  kiln doctor /opt/hpcx-2.19 --fix",
		ValidArgsFunction: complete.Dirs,
		RunE:              a.Run(func(ctx context.Context, a *app.App, dirs []string) error { return runDoctor(ctx, a, dirs, fix) }),
	}
	command.Flags().BoolVar(&fix, "fix", false, "correct stale .la files in place, and keep the originals beside them")
	return command
}

func runDoctor(ctx context.Context, a *app.App, dirs []string, fix bool) error {
	machine, fixed, err := agent.Examine(ctx, dirs, fix)
	for _, file := range fixed {
		a.Status.Linef("Corrected %s", file)
	}
	if errtype.Is[*agent.ConfigError](err) {
		return exit.AsUsage(err)
	} else if err != nil {
		return err
	}
	return exit.ForFindings(machine.GetFindings(), app.Output(a, view.OfMachine(machine), func() {
		a.Out.Linef("This machine")
		view.MachineDetails(a.Out, machine)
		if len(machine.GetFindings()) == 0 && len(machine.GetSdks()) > 0 {
			a.Out.Linef("\nFound nothing wrong with the SDKs.")
		}
	}))
}
