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
	targets, guests []string
	node            string
	tty             bool
	argv            []string
}

// ShellCommand is 'kiln shell'.
func ShellCommand(a *app.App) *cobra.Command {
	var o shellOptions
	command := &cobra.Command{
		Use:   "shell [ID] [--node NAME] [-- COMMAND...]",
		Short: "Open a shell in a job, or on a node that you have reserved",
		Long: `Open a shell in a job, with its sandbox and its environment. Without ID, the build is this tree's last.
Of several jobs, it takes the one that failed, or else the one that is running.

In a job that has ended, the shell has a copy of the workspace, which a second shell shares.
In a job that is running, it joins the step's own sandbox, so that gdb -p works.
Either way, nothing that is done there reaches a later build.

With --node alone, the shell is in an empty directory on a node that you have reserved.
With ID too, it has that job's install. For a run, --node chooses among its nodes.

A command gets pipes, unless --tty is given. The exit code is the command's, or the shell's.`,
		Example: `  kiln shell 42 -t power9
  kiln shell 42 -- cat config.log | less
  kiln shell 42 --tty -- gdb test/ring
  kiln shell 42 --with bob
  kiln shell --node dpu-03
  kiln shell 42 -t dpu --node dpu-03`,
		Args:              o.readArgs,
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE: func(command *cobra.Command, args []string) error {
			if a.JSON {
				return exit.Usagef("a shell prints what its command does; leave out --json")
			} else if o.node == "" || len(args) > len(o.argv) || len(o.targets) > 0 {
				return a.RunOnLastBuild(func(ctx context.Context, a *app.App, id uint64) error { return shellInBuild(ctx, a, id, o) })(command, args)
			}
			return a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
				return runShell(ctx, a, &kilnv1.ShellTarget{Node: o.node}, o)
			})(command, args)
		},
	}
	jobselect.AddFlag(a, command, &o.targets)
	command.Flags().StringVar(&o.node, "node", "", "open it on the node `NAME`")
	complete.Flag(command, "node", complete.FromFarm(a, complete.NodeNames))
	command.Flags().BoolVar(&o.tty, "tty", false, "give the command a terminal")
	command.Flags().StringSliceVar(&o.guests, "with", nil, "let `USER` open a shell in the same job, for as long as yours is open")
	return command
}

func (o *shellOptions) readArgs(command *cobra.Command, args []string) error {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, o.argv = args[:dash], args[dash:]
	}
	if len(args) > 1 {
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
	if len(jobs) > 1 {
		jobs = narrowForShell(a, jobs, o.node)
	}
	if len(jobs) != 1 {
		names := view.Each(jobs, func(j *kilnv1.Job) string { return j.GetName() + " (" + j.GetState().Word() + ")" })
		return exit.Usagef("a shell is for one job; choose with -t among %s", strings.Join(names, ", "))
	}
	if jobs[0].GetState().Ended() && (o.node == "" || jobs[0].GetRun() != nil) {
		follow.SendHistoryForShell(ctx, a, id)
	}
	return runShell(ctx, a, &kilnv1.ShellTarget{BuildId: id, Job: jobs[0].GetName(), Node: o.node}, o)
}

// narrowForShell returns the one job that the user is likely to mean, or else all of them.
func narrowForShell(a *app.App, jobs []*kilnv1.Job, node string) []*kilnv1.Job {
	for _, guess := range []struct {
		state kilnv1.State
		words string
	}{{kilnv1.State_STATE_FAILED, "failed"}, {kilnv1.State_STATE_RUNNING, "is running"}} {
		matching := slices.DeleteFunc(slices.Clone(jobs), func(j *kilnv1.Job) bool { return j.GetState() != guess.state || node != "" && j.GetRun() == nil })
		if len(matching) == 1 {
			a.Status.Linef("Taking %s, the job that %s.", matching[0].GetName(), guess.words)
			return matching
		}
	}
	return jobs
}
