package inspect

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/term"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type logsOptions struct {
	targets []string
	follow  bool
	attempt uint32
}

// LogsCommand is 'kiln logs'.
func LogsCommand(a *app.App) *cobra.Command {
	var o logsOptions
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of a build's jobs",
		Long: `Print the output of a build's jobs. With several jobs, each line starts with its job's name.
A terminal gets the log's colours, and none of its other control codes.`,
		Example:           "  kiln logs 42 -t power9 | less -R\n  kiln logs 42 -f",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE:              a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error { return runLogs(ctx, a, id, o) }),
	}
	jobselect.AddFlag(a, command, &o.targets)
	command.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on until the jobs have ended")
	command.Flags().Uint32Var(&o.attempt, "attempt", 0, "print attempt `N`, and not the last")
	command.MarkFlagsMutuallyExclusive("follow", "attempt")
	return command
}

type logJSON struct {
	Job     string `json:"job"`
	Attempt uint32 `json:"attempt"`
	Log     string `json:"log"`
}

func runLogs(ctx context.Context, a *app.App, id uint64, o logsOptions) error {
	build, err := a.Farm.Build(ctx, id)
	if err != nil {
		return err
	}
	jobs, err := jobselect.Matching(build, o.targets)
	if err != nil {
		return err
	}
	if o.follow {
		return followLogs(ctx, a, id, o.targets)
	}
	logs := []logJSON{}
	for _, job := range jobs {
		if len(job.GetAttempts()) == 0 {
			a.Status.Linef("%s has no log: it is %s (%s).", job.GetName(), job.GetState().Word(), job.GetReason())
			continue
		}
		request := &kilnv1.ReadLogRequest{Id: id, Job: job.GetName(), Attempt: cmp.Or(o.attempt, job.LastAttempt().GetNumber())}
		if a.JSON {
			var text strings.Builder
			err = a.Farm.CopyLog(ctx, &text, request)
			logs = append(logs, logJSON{job.GetName(), request.GetAttempt(), text.String()})
		} else {
			err = follow.PrintLog(ctx, a, &term.Lines{Stream: a.Out, Prefix: follow.LogPrefix(a.Out, job, jobs), Lock: new(sync.Mutex)}, request)
		}
		if err != nil {
			return err
		}
	}
	return app.Output(a, logs, func() {})
}

func followLogs(ctx context.Context, a *app.App, id uint64, targets []string) error {
	if a.JSON {
		return exit.Usagef("--json prints one value, and so cannot follow; leave out one of --json and --follow")
	}
	watching, done := context.WithCancel(ctx)
	defer done()
	logs := follow.NewLogs(ctx, a, a.Out, targets)
	_, err := a.Farm.Follow(watching, &kilnv1.WatchBuildRequest{Id: id}, func(update *kilnv1.WatchBuildResponse) {
		if logs.Observe(update) {
			done()
		}
	})
	if watching.Err() != nil {
		err = ctx.Err()
	}
	return logs.Wait(err)
}
