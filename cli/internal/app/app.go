// Package app holds what all commands share: the standard streams, the connection to the farm, and output as text or JSON.
package app

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/worktree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// App holds what every command needs: the standard streams and the connection to the farm.
// Data goes to Out, and progress to Status.
type App struct {
	In          *os.File
	Out, Status *term.Stream
	// JSON is set by --json.
	JSON bool
	// Farm is nil until Connect or Dial sets it.
	Farm *client.Client
	// atEnd holds the functions that Close calls.
	atEnd []func()
	// ran is false while cobra is still checking the command line.
	ran bool
}

// RunFunc is what cobra calls to run a command.
type RunFunc = func(*cobra.Command, []string) error

// Run adapts a command's run function to cobra.
func (a *App) Run(do func(ctx context.Context, a *App, args []string) error) RunFunc {
	return func(command *cobra.Command, args []string) error {
		a.ran = true
		return do(command.Context(), a, args)
	}
}

// RunOnFarm is like Run, but connects to the coordinator first.
func (a *App) RunOnFarm(do func(ctx context.Context, a *App, args []string) error) RunFunc {
	return a.Run(func(ctx context.Context, a *App, args []string) error {
		if err := a.Connect(ctx); err != nil {
			return err
		}
		return do(ctx, a, args)
	})
}

// RunOnBuild is like RunOnFarm, for a command whose argument is a build's id.
func (a *App) RunOnBuild(do func(ctx context.Context, a *App, id uint64) error) RunFunc {
	return a.Run(func(ctx context.Context, a *App, args []string) error {
		id, err := strconv.ParseUint(strings.TrimPrefix(args[0], "#"), 10, 64)
		if err != nil {
			return exit.Usagef("%q is not a build's id, which is a number; 'kiln ls' lists them", args[0])
		}
		if err := a.Connect(ctx); err != nil {
			return err
		}
		return do(ctx, a, id)
	})
}

// RunOnLastBuild is like RunOnBuild. With no argument, it takes the last build of the tree that 'kiln build' would take here.
func (a *App) RunOnLastBuild(do func(ctx context.Context, a *App, id uint64) error) RunFunc {
	return func(command *cobra.Command, args []string) error {
		if len(args) > 0 && command.ArgsLenAtDash() != 0 {
			return a.RunOnBuild(do)(command, args)
		}
		return a.RunOnFarm(func(ctx context.Context, a *App, _ []string) error {
			dir, err := worktree.Find("")
			if err != nil {
				return err
			}
			last, err := a.Farm.LastBuild(ctx, worktree.CheckoutID(dir), func(*kilnv1.Build) bool { return true })
			if err != nil {
				return err
			} else if last == nil {
				return exit.Usagef("ID is missing, and you have no build of %s; 'kiln ls' lists the builds", dir)
			}
			a.Status.Linef("Taking build %d, the last of this tree.", last.GetId())
			return do(ctx, a, last.GetId())
		})(command, args)
	}
}

// AtEnd registers a function for Close to call when the command has ended.
func (a *App) AtEnd(release func()) { a.atEnd = append(a.atEnd, release) }

// Close ends the connection, and releases what the command has held.
func (a *App) Close() {
	if a.Farm != nil {
		a.Farm.Close()
	}
	for _, release := range a.atEnd {
		release()
	}
}
