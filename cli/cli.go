// Package cli is the kiln command.
package cli

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/vcs/source"
)

// app is one run of the command. Data goes to out, and progress to status.
type app struct {
	in          *os.File
	out, status *term.Stream
	json        bool
	// farm is set by the first connect.
	farm *client.Client
	// treeDir is the way from the current directory to the tree that is being built, if known.
	treeDir string
	// checkout is that tree as it was last sent.
	checkout *source.Checkout
	// atEnd releases what the command has held.
	atEnd []func()
	// ran is false while cobra is still judging the command line.
	ran bool
}

// Main runs the command in os.Args, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	a := &app{in: os.Stdin, out: term.Open(os.Stdout), status: term.Open(os.Stderr)}
	command, err := a.rootCommand().ExecuteContextC(ctx)
	if a.farm != nil {
		a.farm.Close()
	}
	for _, release := range a.atEnd {
		release()
	}
	return a.exit(ctx, command, err)
}

// The groups of commands in the help.
const (
	buildGroup   = "build"
	examineGroup = "examine"
	labGroup     = "lab"
	farmGroup    = "farm"
)

func (a *app) rootCommand() *cobra.Command {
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
	root.SetOut(a.out)
	root.SetErr(a.status)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value on stdout")
	root.AddGroup(&cobra.Group{ID: buildGroup, Title: "Builds:"}, &cobra.Group{ID: examineGroup, Title: "Diagnosis, with no farm:"},
		&cobra.Group{ID: labGroup, Title: "Sharing the lab:"}, &cobra.Group{ID: farmGroup, Title: "The farm:"})
	addTo(root, buildGroup, a.buildCommand(), a.initCommand(), a.lsCommand(), a.showCommand(), a.waitCommand(),
		a.logsCommand(), a.cancelCommand(), a.retryCommand(), a.getCommand(), a.recipeCommand())
	addTo(root, buildGroup, a.pinCommands()...)
	addTo(root, buildGroup, a.guardCommand())
	addTo(root, buildGroup, a.shellCommand(), a.bisectCommand(), a.diffCommand(), a.openCommand())
	addTo(root, farmGroup, a.loginCommand(), a.logoutCommand(), a.nodeCommand(), a.tokenCommand(), a.adminCommand())
	addTo(root, labGroup, a.queueCommand(), a.reserveCommand(), a.reservationCommand(), a.usageCommand(), a.poolCommand())
	addTo(root, examineGroup, a.explainCommand(), a.auditCommand())
	addTo(root, buildGroup, a.releaseCommand())
	addTo(root, examineGroup, a.verifyCommand())
	a.addLinuxCommands(root)
	root.AddCommand(a.versionCommand())
	root.AddCommand(a.manCommand(root))
	return root
}

func addTo(root *cobra.Command, group string, commands ...*cobra.Command) {
	for _, command := range commands {
		command.GroupID = group
		root.AddCommand(command)
	}
}

// parent returns a command that only holds others. Unlike cobra's default, it refuses an unknown one.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(children...)
	return command
}

type runFunc = func(*cobra.Command, []string) error

// run adapts a command's function.
func (a *app) run(do func(ctx context.Context, args []string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		a.ran = true
		return do(command.Context(), args)
	}
}

// runOnFarm is run for a command that talks to the coordinator.
func (a *app) runOnFarm(do func(ctx context.Context, args []string) error) runFunc {
	return a.run(func(ctx context.Context, args []string) error {
		if err := a.connect(ctx); err != nil {
			return err
		}
		return do(ctx, args)
	})
}

// runOnBuild is runOnFarm for a command whose argument is a build's id.
func (a *app) runOnBuild(do func(ctx context.Context, id uint64) error) runFunc {
	return a.run(func(ctx context.Context, args []string) error {
		id, err := strconv.ParseUint(strings.TrimPrefix(args[0], "#"), 10, 64)
		if err != nil {
			return wrongUsage("%q is not a build's id, which is a number; 'kiln ls' lists them", args[0])
		}
		if err := a.connect(ctx); err != nil {
			return err
		}
		return do(ctx, id)
	})
}

// output prints value under --json, and else has text print it.
func output[T any](a *app, value T, text func()) error {
	if a.json {
		return view.WriteJSON(a.out, value)
	}
	text()
	return nil
}

// outputList is output for rows. hint is what to say when there are none.
func outputList[Row, T any](a *app, rows []Row, convert func(Row) T, hint string, table func(*term.Stream, []Row)) error {
	return output(a, view.Each(rows, convert), func() {
		if len(rows) == 0 {
			a.status.Linef("%s", hint)
		} else {
			table(a.out, rows)
		}
	})
}

// takes checks the number of a command's arguments, and names them.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return wrongUsage("%s is missing", names[len(args)])
		} else if len(args) > len(names) {
			return wrongUsage("%q is one argument too many", args[len(names)])
		}
		return nil
	}
}
