package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// check runs a job's check step in rounds. The first also builds the test programs. Later ones repeat the tests, or retry the failed ones.
type check struct {
	pass *pass
	host *host
	step warm.Step
	// round has what all rounds share.
	round testrun.Round
	tally testrun.Tally
	// rounds counts those that have run.
	rounds int32
	// logStart is where the first round's output begins in the log.
	logStart int64
}

// runCheck is like the builder's Run, for the check step.
func (p *pass) runCheck(ctx context.Context, spec *kilnv1.StepSpec, step warm.Step, h *host) (err error) {
	c := &check{pass: p, host: h, step: step, round: testrun.Round{Env: p.env, Selection: testrun.Selection{Only: p.env.Spec.GetTests().GetOnly()}}}
	if spec.GetCommand() == "" {
		c.round.Harness = p.env.Spec.GetSystem()
	}
	if c.round.Variables, err = p.env.TestVariables(step.Process.Env); err != nil {
		return err
	}
	err = c.runRounds(ctx)
	for _, stuck := range p.backtraces {
		c.tally.AddStuck(stuck.Test, stuck)
	}
	p.tests = c.tally.Results()
	p.job.result.Tests = testrun.Summarize(p.tests)
	if err == nil || verdict.IsFailure(err) {
		p.inspector.ReportTests(p.tests, err != nil, c.tally.WasCutOff)
	}
	if c.rounds > 0 {
		h.step.LogStart, h.step.LogEnd = c.logStart, p.job.log.Size()
	}
	if verdict.IsFailure(err) {
		h.step.State, h.step.ExitCode = kilnv1.StepState_STEP_STATE_FAILED, max(1, h.step.GetExitCode())
	}
	return err
}

func (c *check) runRounds(ctx context.Context) error {
	options, selection := c.pass.env.Spec.GetTests(), c.round.Selection
	runs, err := c.run(ctx, selection)
	if len(selection.Only) > 0 && err == nil && !selection.Matches(runs) {
		return c.failureOfSelection()
	} else if !isTestsFault(runs, err) && err != nil {
		return err
	} else if traceErr := c.addBacktraces(ctx, runs); traceErr != nil {
		return traceErr
	}
	for c.rounds < options.GetRepeat() {
		c.pass.job.log.Notef("check: round %d of %d", c.rounds+1, options.GetRepeat())
		again, roundErr := c.run(ctx, selection)
		if roundErr != nil && !isTestsFault(again, roundErr) {
			return roundErr
		}
		err = cmp.Or(err, roundErr)
	}
	if options.GetRepeat() > 1 {
		return err
	}
	return c.retry(ctx, runs, err)
}

// retry tries the failed tests of a round again, as often as the recipe allows. err is that round's.
func (c *check) retry(ctx context.Context, runs []testrun.Run, err error) error {
	retries, selection, first := c.pass.env.Spec.GetTests().GetRetries(), c.round.Selection, err
	for c.rounds <= retries && isTestsFault(runs, err) {
		// The harness may have stopped at a failure, so where it can be, it is told what to leave out.
		var others []string
		selection.Failed, others = splitPrograms(runs)
		selection.Except = append(selection.Except, others...)
		c.pass.job.log.Notef("check: trying the failed tests again (%d of %d)", c.rounds, retries)
		runs, err = c.run(ctx, selection)
	}
	if err == nil && first != nil && testrun.Summarize(c.tally.Results()).GetFailed() > 0 { // It was skipped, or did not run at all.
		return verdict.Failf("a test failed, and has not passed in a retry")
	}
	return err
}

// run runs one round, and counts its results.
func (c *check) run(ctx context.Context, selection testrun.Selection) ([]testrun.Run, error) {
	round, step := c.round, c.step
	round.Selection = selection
	if c.rounds > 0 {
		step.Kind = warm.Own
	}
	var isAnyChosen bool
	if step.Process, isAnyChosen = round.Adapt(step.Process); !isAnyChosen {
		return nil, c.failureOfSelection()
	}
	c.rounds++
	live := &liveTests{log: c.pass.job.log}
	c.host.prepare = func() (err error) {
		if c.host.alsoOutput, err = round.Begin(); c.rounds == 1 {
			c.host.alsoOutput = io.MultiWriter(c.host.alsoOutput, live.follow(&round))
		}
		return err
	}
	_, err := c.pass.builder.Run(ctx, step)
	live.end()
	if c.rounds == 1 {
		c.logStart = c.host.step.GetLogStart()
	}
	runs := round.End()
	reported, unmatched := round.Reports()
	runs = append(runs, reported...)
	c.tally.Add(runs)
	switch {
	case err != nil:
	case len(unmatched) > 0:
		err = c.pass.inspector.FailForNoTests("check wrote no file that matches the report "+unmatched[0], "Have the tests write it, or correct the pattern under reports.")
	case slices.ContainsFunc(runs, func(run testrun.Run) bool { return run.FailsStep }):
		err = verdict.Failf("check exited with status 0, but a test has failed")
	}
	return runs, err
}

func hasFailed(run testrun.Run) bool { return run.State == kilnv1.TestState_TEST_STATE_FAILED }

// isTestsFault reports whether a round has failed in the ordinary way, and not by a timeout, say, or before any test did.
func isTestsFault(runs []testrun.Run, err error) bool {
	failure, isFailure := errors.AsType[*verdict.Failure](err)
	return isFailure && failure.Kind == "" && slices.ContainsFunc(runs, hasFailed)
}

// splitPrograms returns the names of the programs that have failed, and of the others.
func splitPrograms(runs []testrun.Run) (failed, others []string) {
	isFailed := map[string]bool{}
	for _, run := range runs {
		if run.Parent == "" {
			isFailed[run.Name] = isFailed[run.Name] || hasFailed(run)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(isFailed)) {
		if isFailed[name] {
			failed = append(failed, name)
		} else {
			others = append(others, name)
		}
	}
	return failed, others
}

// errNoTestChosen ends the check step of a job whose build has chosen only runs.
var errNoTestChosen = errors.New("--only has chosen none of its tests")

func (c *check) failureOfSelection() error {
	if c.pass.env.Spec.GetTests().GetMayBeNone() {
		return errNoTestChosen
	}
	only := c.round.Selection.Only
	return c.pass.inspector.FailForNoTests("no test matches "+english.WordSeries(only[:min(len(only), 5)], "or"),
		"After a build with all the tests, 'kiln show --tests' has their names. Under commands.check, only automake's tests and GoogleTest's cases can be chosen.")
}
