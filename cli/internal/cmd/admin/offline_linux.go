package admin

import (
	"context"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server"
)

// offlineCommands work on the data directory of a coordinator that is not running.
func offlineCommands(a *app.App) []*cobra.Command {
	var dataDir string
	commands := []*cobra.Command{
		{
			Use: "restore FILE --data DIR", Short: "Make a data directory from a backup",
			Long:    "Make a data directory from the backup in FILE, or with - on stdin, and check it. DIR must be new or empty. Run it as the coordinator's user.",
			Example: "  kiln admin restore kiln.tar.zst --data /var/lib/kiln", Args: cmdline.Takes("FILE"),
			RunE: a.Run(func(ctx context.Context, a *app.App, args []string) error {
				return runRestore(ctx, a, args[0], dataDir)
			}),
		},
		{
			Use: "compact --data DIR", Short: "Shrink the database of a stopped coordinator",
			Long:    "Shrink the database of a stopped coordinator. It reuses the room of removed records by itself, but never gives it back.",
			Example: "  kiln admin compact --data /var/lib/kiln", Args: cmdline.Takes(),
			RunE: a.Run(func(_ context.Context, a *app.App, _ []string) error { return runCompact(a, dataDir) }),
		},
	}
	for _, command := range commands {
		command.Flags().StringVar(&dataDir, "data", "", "the coordinator's `DIR`")
		_ = command.MarkFlagRequired("data")
	}
	return commands
}

func checkDataDir(ctx context.Context, dataDir string) (*kilnv1.CheckStoreResponse, error) {
	return server.Check(ctx, dataDir)
}

func runRestore(ctx context.Context, a *app.App, path, dataDir string) (err error) {
	backup := a.In
	if path != "-" {
		if backup, err = os.Open(path); err != nil {
			return exit.AsUsage(err)
		}
		defer backup.Close()
	}
	if err := server.Restore(ctx, backup, dataDir); errtype.Is[*server.ConfigError](err) {
		return exit.AsUsage(err)
	} else if err != nil {
		return err
	}
	a.Status.Linef("Restored %s.", dataDir)
	return runCheck(ctx, a, dataDir)
}

func runCompact(a *app.App, dataDir string) error {
	before, after, err := server.Compact(dataDir)
	if err != nil {
		return err
	}
	return app.Output(a, view.Compacted{BytesBefore: before, BytesAfter: after}, func() {
		a.Out.Linef("The database had %s, and has %s.", humanize.IBytes(uint64(before)), humanize.IBytes(uint64(after)))
	})
}
