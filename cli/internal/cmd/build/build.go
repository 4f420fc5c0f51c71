// Package build has the commands that start, stop and enter builds, and that keep recipes.
package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/submit"
)

// Command is 'kiln build'.
func Command(a *app.App) *cobra.Command {
	o := &submit.Options{}
	command := &cobra.Command{
		Use:   "build [DIR] [flags] [-- CONFIGURE-ARGS]",
		Short: "Build a tree as it is on disk, on every target",
		Long: `Build a tree as it is on disk, on every target of its kiln.yaml, and follow the build.
No recipe is needed: flags say the same. Ctrl-C cancels the build; a lost connection does not.

Without DIR, the tree is the nearest directory of the current checkout that has a kiln.yaml,
or else the nearest that has a configure.ac, or else the current directory.

With --watch, each save that changes the tree or the recipe starts another build, until Ctrl-C.
A build that a save has outdated is cancelled, but only once its autogen and configure have ended.
--clean then holds for the first build, and --json prints one value for each.`,
		Example: `  kiln build
  kiln build --watch
  kiln build -t 'x86-*' --until make
  kiln build --arch x86_64 --arch ppc64le --env CFLAGS=-O0
  kiln build --sdk cuda=12.4 -- --with-cuda='${CUDA_HOME}'
  kiln build ~/src/ucx --recipe ucx-nightly --detach`,
		Args:              o.ReadArgs,
		ValidArgsFunction: complete.Dirs,
		RunE:              a.Run(func(ctx context.Context, a *app.App, _ []string) error { return submit.New(a).Build(ctx, o) }),
	}
	addBuildFlags(a, command, o)
	return command
}

func addBuildFlags(a *app.App, command *cobra.Command, o *submit.Options) {
	flags := command.Flags()
	submit.AddRecipeFlags(a, command, o)
	flags.StringVar(&o.Ref, "ref", "", "build the commit `REV` with its own kiln.yaml, and not what is on disk")
	flags.BoolVar(&o.Supersede, "supersede", false, "cancel these jobs in your earlier builds of this tree")
	flags.BoolVarP(&o.Watch, "watch", "w", false, "build again on each save")
	o.Follow.AddFlags(command)
	command.MarkFlagsMutuallyExclusive("ref", "watch")
}
