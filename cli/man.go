package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/internal/buildinfo"
)

func manCommand(a *app.App, root *cobra.Command) *cobra.Command {
	return &cobra.Command{
		Use: "man DIR", Short: "Write a man page for each command", Example: "  kiln man ~/.local/share/man/man1",
		Args: cmdline.Takes("DIR"), ValidArgsFunction: complete.Dirs,
		RunE: a.Run(func(_ context.Context, _ *app.App, args []string) error {
			if err := cmp.Or(os.MkdirAll(args[0], 0o777), writeManPages(args[0], root)); err != nil {
				return exit.AsUsage(err)
			}
			return nil
		}),
	}
}

func writeManPages(dir string, root *cobra.Command) error {
	root.DisableAutoGenTag = true
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "kiln " + buildinfo.Version()}, dir)
}
