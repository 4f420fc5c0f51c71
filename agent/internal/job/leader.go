package job

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// defaultReadyLimit is how long a service has to become ready, in a run with no timeout.
const defaultReadyLimit = 5 * time.Minute

// leader does the work of a run's first node: it starts the services on all nodes, and runs the command on its own.
type leader struct {
	pass   *pass
	output *multinode.Output
	// processes waits until the services and the command have printed their last.
	processes sync.WaitGroup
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
	if err == nil && len(l.spec().GetServices()) > 0 {
		const lastWord = 200 * time.Millisecond // A server that has had its one client may still report a failure.
		err = pause(running, lastWord)
	}
	if isTimeout(context.Cause(ctx)) {
		l.takeBacktraces(context.WithoutCancel(ctx))
	}
	return err
}

func (l *leader) spec() *kilnv1.RunSpec { return l.pass.env.Spec.GetRun() }

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// startServices returns when all are ready. A service that exits with an error, then or later, fails the run.
func (l *leader) startServices(ctx context.Context, fail context.CancelCauseFunc) error {
	for _, service := range l.spec().GetServices() {
		nodes := l.pass.job.Member.NodesOf(service.GetTarget())
		for _, node := range nodes {
			l.output.Notef("starting the service of %s on %s", service.GetTarget(), node)
			ended := l.start(ctx, node, service.GetCommand(), "service")
			go func() {
				if end := <-ended; end.err != nil {
					fail(end.err)
				} else if end.code != 0 {
					fail(verdict.Failf("the service on %s exited with status %d", node, end.code))
				}
			}()
		}
		for i := 0; i < len(nodes) && service.GetReady() != ""; i++ {
			if err := l.awaitReady(ctx, nodes[i], service.GetReady()); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// ending is how a process has ended. err is set if that is not known.
type ending struct {
	code int
	err  error
}

// start runs a shell line on a node, into the log. It is not stopped with ctx, but with its sandbox, which gives it time to clean up.
func (l *leader) start(ctx context.Context, node, line, name string) <-chan ending {
	ended, output := make(chan ending, 1), l.output.From(node)
	l.processes.Go(func() {
		code, err := l.execute(context.WithoutCancel(ctx), node, shellLine(line, name), output)
		output.Flush()
		ended <- ending{code, err}
	})
	return ended
}

func (l *leader) execute(ctx context.Context, node string, argv []string, output io.Writer) (int, error) {
	// One stream keeps the order of stdout and stderr.
	process, err := l.pass.job.Member.Start(ctx, node, spawn.Command(append([]string{"/bin/sh", "-c", `exec "$@" 2>&1 </dev/null`, "sh"}, argv...)...))
	if err != nil {
		return 0, err
	}
	return spawn.Wait(process, output, output)
}

func (l *leader) awaitReady(ctx context.Context, node, line string) error {
	if l.pass.env.Spec.GetTimeout() == nil {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, defaultReadyLimit, verdict.Failf("the service on %s was not ready after %v", node, defaultReadyLimit).
			WithRemedy("mend its ready line, or give the run a timeout to wait longer"))
		defer cancel()
	}
	var said testrun.Tail
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		said.Take()
		code, err := l.execute(ctx, node, shellLine(line, "ready"), &said)
		if err == nil && code == 0 {
			l.output.Notef("the service on %s is ready", node)
			return nil
		} else if err = cmp.Or(context.Cause(ctx), err); err == nil {
			err = pause(ctx, wait)
		}
		if err != nil {
			l.output.Notef("%s", strings.TrimSpace("the service on "+node+" has not become ready. "+said.Take()))
			l.notReady = node
			return err
		}
	}
}

// runRounds runs the command once, or as often as --repeat and test_retries say. The services stay up meanwhile.
func (l *leader) runRounds(ctx context.Context) error {
	options, first := l.pass.env.Spec.GetTests(), l.pass.job.Member.Name()
	var failure error
	for round := int32(1); ; round++ {
		start, err := time.Now(), error(nil)
		select {
		case end := <-l.start(ctx, first, l.spec().GetCommand(), recipe.StepRun):
			if err = end.err; end.code != 0 {
				err, l.exitCode = verdict.Failf("the command exited with status %d", end.code), end.code
			}
		case <-ctx.Done():
		}
		err = cmp.Or(context.Cause(ctx), err)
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
