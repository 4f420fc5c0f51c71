package job

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// leader does the work of a run's first node: it starts the services on all nodes, and runs the command on its own.
type leader struct {
	pass   *pass
	output *multinode.Output
	// processes waits until the services and the command have printed their last.
	processes sync.WaitGroup
	services  []service
	tally     testrun.Tally
	exitCode  int
	// notReady is the node whose service the run has waited for in vain, if any.
	notReady string
}

// work returns when the run has come to its verdict. It leaves the processes for the sandboxes to stop.
func (l *leader) work(ctx context.Context) error {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	start := time.Now()
	err := l.startServices(running, fail)
	if err == nil {
		err = l.runRounds(running)
	} else {
		l.count(start, err)
	}
	if err == nil {
		err = l.checkServices(running)
	}
	if isTimeout(context.Cause(ctx)) {
		l.takeBacktraces(context.WithoutCancel(ctx))
	}
	return err
}

func (l *leader) spec() *kilnv1.RunSpec { return l.pass.env.Spec.GetRun() }

// ending is how a process has ended. err is set if that is not known.
type ending struct {
	code int
	err  error
}

// start starts a shell line on a node. name is the line's $0.
func (l *leader) start(ctx context.Context, node, line, name string) (spawn.Process, error) {
	// One stream keeps the order of stdout and stderr.
	return l.pass.job.Member.Start(ctx, node, spawn.Command(append([]string{"/bin/sh", "-c", `exec "$@" 2>&1 </dev/null`, "sh"}, shellLine(line, name)...)...))
}

// follow copies what a process prints to the log.
func (l *leader) follow(node string, process spawn.Process) <-chan ending {
	ended, output := make(chan ending, 1), l.output.From(node)
	l.processes.Go(func() {
		code, err := spawn.Wait(process, output, output)
		output.Flush()
		ended <- ending{code, err}
	})
	return ended
}

// runCommand runs the command once. It is not stopped with ctx, but with its sandbox, which gives it time to clean up.
func (l *leader) runCommand(ctx context.Context) error {
	first := l.pass.job.Member.Name()
	process, err := l.start(context.WithoutCancel(ctx), first, l.spec().GetCommand(), recipe.StepRun)
	if err == nil {
		select {
		case end := <-l.follow(first, process):
			if err = end.err; end.code != 0 {
				err, l.exitCode = verdict.Failf("the command exited with status %d", end.code), end.code
			}
		case <-ctx.Done():
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

// runRounds runs the command once, or as often as --repeat and test_retries say. The services stay up meanwhile.
func (l *leader) runRounds(ctx context.Context) error {
	options := l.pass.env.Spec.GetTests()
	var failure error
	for round := int32(1); ; round++ {
		start := time.Now()
		err := l.runCommand(ctx)
		l.count(start, err)
		switch failure = cmp.Or(failure, err); {
		case ctx.Err() != nil, err != nil && !verdict.IsFailure(err):
			return err
		case round < options.GetRepeat():
			l.output.Notef("run: round %d of %d", round+1, options.GetRepeat())
		case options.GetRepeat() > 1:
			return failure
		case err == nil || round > options.GetRetries():
			return err
		default:
			l.output.Notef("run: trying the command again (%d of %d)", round, options.GetRetries())
		}
	}
}

// count adds a round to the run's result as a test.
func (l *leader) count(start time.Time, err error) {
	run := testrun.Run{Name: l.pass.env.Assignment.GetJobName(), State: kilnv1.TestState_TEST_STATE_PASSED, Took: time.Since(start), Output: l.output.TakeTail()}
	if err != nil {
		run.State, run.Output = kilnv1.TestState_TEST_STATE_FAILED, run.Output+"["+err.Error()+"]\n"
	}
	l.tally.Add([]testrun.Run{run})
}

func (l *leader) takeBacktraces(ctx context.Context) {
	member := l.pass.job.Member
	stuck := make([][]testrun.Stuck, len(member.Names()))
	var taking sync.WaitGroup
	for i, node := range member.Names() {
		taking.Go(func() {
			stuck[i] = testrun.StuckBacktraces(ctx, l.pass.env.Places, func(ctx context.Context, command *kilnv1.ShellCommand) (spawn.Process, error) {
				return member.Start(ctx, node, command)
			})
			for j := range stuck[i] {
				stuck[i][j].Program += " on " + node
			}
		})
	}
	taking.Wait()
	l.pass.backtraces = slices.Concat(stuck...)
}

// finish has the other nodes stop their processes, and waits for the last of their output.
func (l *leader) finish(team *multinode.Team) {
	_ = team.Dismiss() // The caller asks again.
	l.processes.Wait()
}

// report gives the step and the run's one test their final states.
func (l *leader) report(step *kilnv1.Step, err error) {
	p := l.pass
	if err != nil && !verdict.IsFailure(err) {
		step.State, step.Reason = kilnv1.StepState_STEP_STATE_SKIPPED, "it was cut off"
		return
	} else if err != nil {
		step.State, step.ExitCode = kilnv1.StepState_STEP_STATE_FAILED, int32(max(1, l.exitCode))
		if testrun.Summarize(l.tally.Results()).GetFailed()+testrun.Summarize(l.tally.Results()).GetFlaky() == 0 { // Its command has passed, or has not run.
			l.tally = testrun.Tally{}
			l.count(time.Now(), err)
		}
	}
	l.tally.AddStuck(p.env.Assignment.GetJobName(), p.backtraces...)
	p.tests = l.tally.Results()
	p.job.result.Tests = testrun.Summarize(p.tests)
	p.inspector.ReportRun(p.tests[0], err)
}
