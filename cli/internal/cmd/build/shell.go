package build

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type shellOptions struct {
	targets []string
	node    string
	tty     bool
	argv    []string
}

// ShellCommand is 'kiln shell'.
func ShellCommand(a *app.App) *cobra.Command {
	var o shellOptions
	command := &cobra.Command{
		Use:   "shell [ID | --node NAME] [-- COMMAND...]",
		Short: "Open a shell in a job's workspace, or on a node that you have reserved",
		Long: `Open a shell in a copy of the workspace that a job left, with its sandbox and its environment.
Without ID, the build is this tree's last. Nothing that is done there reaches a later build.
Of several jobs, it takes the one that failed.
A command gets pipes, unless --tty is given. The exit code is the command's, or the shell's.`,
		Example: `  kiln shell 42 -t power9
  kiln shell 42 -- cat config.log | less
  kiln shell 42 --tty -- gdb test/ring
  kiln shell --node dpu-03`,
		Args:              o.readArgs,
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE: func(command *cobra.Command, args []string) error {
			if a.JSON {
				return exit.Usagef("a shell prints what its command does; leave out --json")
			} else if o.node == "" {
				return a.RunOnLastBuild(func(ctx context.Context, a *app.App, id uint64) error { return shellInBuild(ctx, a, id, o) })(command, args)
			}
			return a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
				return runShell(ctx, a, &kilnv1.ShellTarget{Node: o.node}, o)
			})(command, args)
		},
	}
	jobselect.AddFlag(a, command, &o.targets)
	command.Flags().StringVar(&o.node, "node", "", "open it in an empty directory on the node `NAME`")
	complete.Flag(command, "node", complete.FromFarm(a, complete.NodeNames))
	command.Flags().BoolVar(&o.tty, "tty", false, "give the command a terminal")
	command.MarkFlagsMutuallyExclusive("node", "target")
	return command
}

func (o *shellOptions) readArgs(command *cobra.Command, args []string) error {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, o.argv = args[:dash], args[dash:]
	}
	switch {
	case o.node != "" && len(args) > 0:
		return exit.Usagef("give a build's ID or --node, not both; a command goes after --")
	case len(args) > 1:
		return exit.Usagef("%q is one argument too many; a command goes after --", args[1])
	}
	return nil
}

func shellInBuild(ctx context.Context, a *app.App, id uint64, o shellOptions) error {
	build, err := a.Farm.Build(ctx, id)
	if err != nil {
		return err
	}
	jobs, err := jobselect.Matching(build, o.targets)
	if err != nil {
		return err
	}
	failed := slices.DeleteFunc(slices.Clone(jobs), func(j *kilnv1.Job) bool { return j.GetState() != kilnv1.State_STATE_FAILED })
	if len(jobs) > 1 && len(failed) == 1 {
		jobs = failed
		a.Status.Linef("Taking %s, the job that failed.", jobs[0].GetName())
	}
	if len(jobs) != 1 {
		names := view.Each(jobs, func(j *kilnv1.Job) string { return j.GetName() + " (" + j.GetState().Word() + ")" })
		return exit.Usagef("a shell is for one job; choose with -t among %s", strings.Join(names, ", "))
	}
	if jobs[0].GetState().Ended() {
		follow.SendHistoryForShell(ctx, a, id)
	}
	return runShell(ctx, a, &kilnv1.ShellTarget{BuildId: id, Job: jobs[0].GetName()}, o)
}
