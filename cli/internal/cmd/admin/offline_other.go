//go:build !linux

package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func offlineCommands(*app.App) []*cobra.Command { return nil }

func checkDataDir(context.Context, string) (*kilnv1.CheckStoreResponse, error) {
	return nil, exit.Usagef("--data works only on Linux, where coordinators run")
}
