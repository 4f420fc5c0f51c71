package cli

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmd/daemon"
)

func addLinuxCommands(a *app.App, root, pool *cobra.Command) {
	daemon.MakePoolRun(a, pool)
	addTo(root, examineGroup, daemon.DoctorCommand(a))
	addTo(root, farmGroup, daemon.LocalCommand(a), daemon.ServerCommand(a), daemon.AgentCommand(a))
}
