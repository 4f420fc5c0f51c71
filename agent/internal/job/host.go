package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// host runs the processes of one step into the log, and keeps the step's part of the result.
type host struct {
	pass *pass
	step *kilnv1.Step
	// showsCommand is false for a command that the user wrote, and showsReason for a step that always runs.
	showsCommand, showsReason bool
	// isOutsideWorkspace is true for a step that adds to the image. Its git commands are not about the job's tree.
	isOutsideWorkspace bool
	// prepare, if set, is called before each process starts.
	prepare func() error
	// alsoOutput, if set, gets a copy of what goes to the log.
	alsoOutput io.Writer
}

func (h *host) Notef(format string, args ...any) { h.pass.job.log.Notef(format, args...) }

func (h *host) Warnings() []diagnose.Warning { return h.pass.job.log.Analyzer().Warnings() }

func (h *host) WasJoined() bool { return h.pass.job.Visits.wasJoined() }

func (h *host) RunClock(ctx context.Context) (context.Context, func()) {
	return h.pass.timeout.run(ctx)
}

func (h *host) Execute(ctx context.Context, launch warm.Launch) error {
	ctx, pause := h.RunClock(ctx)
	defer pause()
	h.pass.job.hasRunProcess = true
	if launch.Process.Output != nil {
		exit, err := h.pass.git().Run(ctx, launch.Process, launch.Run)
		return h.exitError(ctx, exit, err)
	}
	if h.prepare != nil {
		if err := h.prepare(); err != nil {
			return err
		}
	}
	j, step, process := h.pass.job, h.step, launch.Process
	if h.showsReason {
		step.Reason = strings.ToValidUTF8(launch.Reason, "?")
	}
	if h.showsCommand || launch.IsPart {
		h.Notef("%s: %s", step.GetName(), shellquote.Join(process.Argv...))
	} else if j.Member == nil || j.Member.IsFirst() { // A run has one log.
		h.Notef("%s", step.GetName())
	}
	step.State, step.LogStart = kilnv1.StepState_STEP_STATE_RUNNING, j.log.Size()
	j.result.Overhead = j.overhead.record()
	j.log.StartStep(step.GetName(), process.Dir, j.result, j.timings.Forecast(j.result.GetSteps(), step.GetName()))
	process.Output = j.log
	if h.alsoOutput != nil {
		process.Output = io.MultiWriter(j.log, h.alsoOutput)
	}
	process.Silent = func(quiet time.Duration, processes []string) {
		h.pass.inspector.ReportSilence(step.GetName(), quiet, processes)
	}
	if !h.isOutsideWorkspace { // What a step adds to an image is for the whole farm.
		process.Started = func(client *spawn.Client) { j.Visits.open(h.pass.visit(client, step.GetName(), launch.Process)) }
		process.Stopping = func(client *spawn.Client) { h.beforeStop(ctx, client, launch.Process) }
	}
	start := time.Now()
	exit, err := h.git().Run(ctx, process, launch.Run)
	j.Visits.open(nil)
	j.log.EndStep()
	h.pass.inspector.ReportBacktraces(h.pass.backtraces)
	h.pass.stopped = exit.Processes
	step.Duration, step.ExitCode, step.LogEnd = durationpb.New(step.GetDuration().AsDuration()+time.Since(start)), int32(exit.Code), j.log.Size()
	err = h.exitError(ctx, exit, err)
	switch verdict.StateFor(err) {
	case kilnv1.State_STATE_PASSED:
		step.State = kilnv1.StepState_STEP_STATE_PASSED
	case kilnv1.State_STATE_FAILED:
		step.State = kilnv1.StepState_STEP_STATE_FAILED
	default:
		step.State, step.Reason = kilnv1.StepState_STEP_STATE_SKIPPED, "it was cut off"
	}
	return err
}

// beforeStop notes where the job's own programs are, if they have run out of time.
func (h *host) beforeStop(ctx context.Context, client *spawn.Client, process sandbox.Process) {
	if isTimeout(context.Cause(ctx)) && h.pass.job.Member == nil {
		h.pass.backtraces = testrun.StuckBacktraces(context.WithoutCancel(ctx), h.pass.env.Places, func(ctx context.Context, command *kilnv1.ShellCommand) (spawn.Process, error) {
			return client.Start(ctx, spawn.Spec(command, process.Env, "/"))
		})
	}
}

func (h *host) git() gitdir.Supervisor {
	if h.isOutsideWorkspace || h.pass.job.Member != nil { // A run cannot start again, so its git is restricted instead.
		return gitdir.Supervisor{}
	}
	return h.pass.git()
}

// exitError returns the error for the way a step's process ended, or nil if it passed.
func (h *host) exitError(ctx context.Context, exit sandbox.Exit, err error) error {
	step, node := h.step.GetName(), h.pass.job.Node
	// make exits with 2 after a signal as after any failure, so the context is checked before the exit code.
	switch cause, shortage := context.Cause(ctx), h.pass.job.watcher.Check(); {
	case exit.TooManyProcesses:
		return &verdict.Failure{Reason: fmt.Sprintf("%s went past the cap of %d processes and threads", step, node.Sandbox.MaxProcesses), Kind: finding.TooManyProcesses}
	case cause != nil && !verdict.IsFailure(cause):
		return fmt.Errorf("%s %w", step, cause)
	case shortage != nil:
		return fmt.Errorf("%s %w", step, invalidStepError(shortage))
	case len(exit.MissingMounts) > 0:
		return &missingMountError{exit.MissingMounts[0]}
	case cause != nil:
		return fmt.Errorf("%s %w", step, cause)
	case exit.OverMemory:
		return &verdict.Failure{Reason: step + " went past its memory cap", Kind: finding.OutOfMemory}
	case errors.Is(err, syscall.E2BIG):
		return verdict.Failf("the arguments and the environment of %s are too long for the kernel", step)
	case err == nil && exit.Code != 0:
		return verdict.Failf("%s exited with status %d", step, exit.Code)
	}
	return err
}
