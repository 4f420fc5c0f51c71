package inspect

import (
	"cmp"
	"context"
	"slices"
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
	step    string
}

// LogsCommand is 'kiln logs'.
func LogsCommand(a *app.App) *cobra.Command {
	var o logsOptions
	command := &cobra.Command{
		Use:   "logs [ID]",
		Short: "Print the output of a build's jobs",
		Long: `Print the output of a build's jobs. With several jobs, each line starts with its job's name.
Without ID, the build is this tree's last. A terminal gets the log's colours, and none of its other control codes.`,
		Example:           "  kiln logs 42 -t power9 | less -R\n  kiln logs 42 -f\n  kiln logs --step configure",
		Args:              cmdline.TakesAtMost("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE:              a.RunOnLastBuild(func(ctx context.Context, a *app.App, id uint64) error { return runLogs(ctx, a, id, o) }),
	}
	jobselect.AddFlag(a, command, &o.targets)
	command.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on until the jobs have ended")
	command.Flags().Uint32Var(&o.attempt, "attempt", 0, "print attempt `N`, and not the last")
	command.Flags().StringVar(&o.step, "step", "", "print only the output of the step `NAME`")
	command.MarkFlagsMutuallyExclusive("follow", "attempt")
	command.MarkFlagsMutuallyExclusive("follow", "step")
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
	if hasStep := func(j *kilnv1.Job) bool { return slices.Contains(j.GetStepNames(), o.step) }; o.step != "" && !slices.ContainsFunc(jobs, hasStep) {
		return exit.Usagef("--step: no job has a step %q; choose from %s", o.step, strings.Join(jobs[0].GetStepNames(), ", "))
	}
	logs := []logJSON{}
	for _, job := range jobs {
		if len(job.GetAttempts()) == 0 {
			a.Status.Linef("%s has no log: it is %s (%s).", job.GetName(), job.GetState().Word(), job.GetReason())
			continue
		}
		request := &kilnv1.ReadLogRequest{Id: id, Job: job.GetName(), Attempt: cmp.Or(o.attempt, job.LastAttempt().GetNumber())}
		if o.step != "" && !narrowToStep(request, job, o.step) {
			a.Status.Linef("%s has no output of %s, which did not run there.", job.GetName(), o.step)
			continue
		}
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

// narrowToStep limits a request to one step's output. It returns false if the step has run no process.
func narrowToStep(request *kilnv1.ReadLogRequest, job *kilnv1.Job, name string) bool {
	if int(request.GetAttempt()) > len(job.GetAttempts()) {
		return true // The coordinator says what is wrong.
	}
	for _, step := range job.GetAttempts()[request.GetAttempt()-1].GetResult().GetSteps() {
		if step.GetName() != name {
			continue
		}
		request.Offset = step.GetLogStart()
		if step.GetState() == kilnv1.StepState_STEP_STATE_RUNNING {
			return true
		}
		request.End = step.GetLogEnd()
		return step.GetLogEnd() > 0
	}
	return false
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
