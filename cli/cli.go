// Package cli is the kiln command. It joins the commands in cli/internal/cmd into one tree.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmd/admin"
	"github.com/kiln/kiln/cli/internal/cmd/build"
	"github.com/kiln/kiln/cli/internal/cmd/guard"
	"github.com/kiln/kiln/cli/internal/cmd/inspect"
	"github.com/kiln/kiln/cli/internal/cmd/lab"
	"github.com/kiln/kiln/cli/internal/cmd/release"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/buildinfo"
)

// Main runs the command in os.Args, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	a := &app.App{In: os.Stdin, Out: term.Open(os.Stdout), Status: term.Open(os.Stderr)}
	command, err := rootCommand(a).ExecuteContextC(ctx)
	a.Close()
	return a.Exit(ctx, command, err)
}

// The groups of commands in the help.
const (
	buildGroup   = "build"
	examineGroup = "examine"
	labGroup     = "lab"
	farmGroup    = "farm"
)

func rootCommand(a *app.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "kiln",
		Short: "Build a working tree on a farm of HPC machines",
		Long: `kiln builds the tree as it is on your disk, uncommitted edits included, on every target
of its recipe, and follows the build to a verdict. With no login it uses a private farm on this machine.

Exit codes: 0 passed, 1 failed, 2 wrong usage or recipe, 3 no verdict, 130 interrupted.`,
		Example: `  kiln build
  kiln build --arch ppc64le --sdk cuda=12.4 -- --with-cuda='${CUDA_HOME}'
  kiln get 42 -o out`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.Out)
	root.SetErr(a.Status)
	root.PersistentFlags().BoolVar(&a.JSON, "json", false, "print one JSON value on stdout")
	root.AddGroup(&cobra.Group{ID: buildGroup, Title: "Builds:"}, &cobra.Group{ID: examineGroup, Title: "Diagnosis, with no farm:"},
		&cobra.Group{ID: labGroup, Title: "Sharing the lab:"}, &cobra.Group{ID: farmGroup, Title: "The farm:"})
	addTo(root, buildGroup, build.Command(a), build.TestCommand(a), build.InitCommand(a), build.WaitCommand(a), build.CancelCommand(a), build.RetryCommand(a),
		build.BisectCommand(a), build.ShellCommand(a), build.RecipeCommand(a), admin.SecretCommand(a), guard.Command(a), release.Command(a),
		inspect.LsCommand(a), inspect.ShowCommand(a), inspect.LogsCommand(a), inspect.HistoryCommand(a), inspect.GetCommand(a), inspect.DiffCommand(a), inspect.OpenCommand(a))
	addTo(root, buildGroup, inspect.PinCommands(a)...)
	addTo(root, examineGroup, inspect.ExplainCommand(a), inspect.AuditCommand(a), release.VerifyCommand(a))
	addTo(root, farmGroup, admin.LoginCommand(a), admin.LogoutCommand(a), lab.NodeCommand(a), lab.ImageCommand(a), admin.TokenCommand(a), admin.Command(a))
	pool := lab.PoolCommand(a)
	addTo(root, labGroup, lab.QueueCommand(a), lab.ReserveCommand(a), lab.ReservationCommand(a), lab.UsageCommand(a), pool)
	addLinuxCommands(a, root, pool)
	root.AddCommand(versionCommand(a), manCommand(a, root))
	return root
}

func addTo(root *cobra.Command, group string, commands ...*cobra.Command) {
	for _, command := range commands {
		command.GroupID = group
		root.AddCommand(command)
	}
}
