package daemon

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/localfarm"
)

// LocalCommand is 'kiln local'.
func LocalCommand(a *app.App) *cobra.Command {
	return cmdline.Parent("local", "See or stop the private farm that is used with no login", "  kiln local status\n  kiln local stop",
		&cobra.Command{Use: "status", Short: "Say whether the local farm runs", Example: "  kiln local status", Args: cmdline.Takes(), RunE: a.Run(localStatus)},
		&cobra.Command{
			Use: "stop", Short: "Stop the local farm", Example: "  kiln local stop",
			Long: "Stop the local farm. It keeps its builds and workspaces, and takes unfinished builds up at its next start.",
			Args: cmdline.Takes(), RunE: a.Run(localStop),
		},
		&cobra.Command{
			Use: "serve DIR", Hidden: true, Args: cmdline.Takes("DIR"),
			RunE: a.Run(func(ctx context.Context, _ *app.App, args []string) error {
				return serveLocal(ctx, localfarm.Farm{Dir: args[0]})
			}),
		},
	)
}

type localJSON struct {
	Running      bool   `json:"running"`
	PID          int    `json:"pid,omitempty"`
	ActiveBuilds int32  `json:"active_builds"`
	Dir          string `json:"dir"`
}

func localStatus(ctx context.Context, a *app.App, _ []string) error {
	local, err := app.LocalFarm()
	if err != nil {
		return err
	}
	status := local.Running()
	if status == nil {
		return app.Output(a, localJSON{Dir: local.Dir}, func() { a.Out.Linef("The local farm is stopped. Its data is in %s.", local.Dir) })
	}
	if a.Farm, err = status.Dial(); err != nil {
		return err
	}
	farm, err := a.Farm.Farm(ctx)
	if err != nil {
		return err
	}
	return app.Output(a, localJSON{true, status.PID, farm.GetActiveBuilds(), local.Dir}, func() {
		a.Out.Linef("The local farm is running as process %d, with %d unfinished builds. Its data is in %s.", status.PID, farm.GetActiveBuilds(), local.Dir)
	})
}

func localStop(ctx context.Context, a *app.App, _ []string) error {
	local, err := app.LocalFarm()
	if err != nil {
		return err
	}
	wasRunning, err := local.Stop(ctx)
	if err != nil {
		return err
	}
	return app.Output(a, localJSON{Dir: local.Dir}, func() {
		if wasRunning {
			a.Out.Linef("Stopped the local farm.")
		} else {
			a.Out.Linef("The local farm is stopped already.")
		}
	})
}
