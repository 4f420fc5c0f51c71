//go:build !linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
)

// addLinuxCommands adds none here: coordinators, agents and pools run only on Linux.
func addLinuxCommands(_ *app.App, _, _ *cobra.Command) {}
