package job

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

// addBacktraces runs the programs that have crashed, or that their harness has timed out, again under gdb.
// Those runs are in neither the log nor the results.
func (c *check) addBacktraces(ctx context.Context, runs []testrun.Run) error {
	for _, suspects := range testrun.Suspects(runs) {
		if c.pass.env.Files.LookPath(c.pass.env.Vars["PATH"], "gdb") == "" {
			return nil
		}
		c.pass.job.log.Notef("check: running %s again, under gdb", strings.Join(suspects.Tests, ", "))
		round := c.round
		round.Debug, round.Patience, round.Selection = true, suspects.Patience, testrun.Selection{Only: suspects.Tests}
		process, isAnyChosen := round.Adapt(c.step.Process)
		if !isAnyChosen {
			continue
		} else if _, err := round.Begin(); err != nil {
			return err
		}
		debugged, err := c.debug(ctx, &round, process)
		if err != nil {
			return err
		}
		for _, run := range debugged {
			c.tally.AddBacktrace(run)
		}
	}
	return nil
}

func (c *check) debug(ctx context.Context, round *testrun.Round, process sandbox.Process) (runs []testrun.Run, _ error) {
	if round.Harness != buildsystem.CMake {
		err := c.runQuietly(ctx, process, io.Discard)
		return round.End(), err
	}
	var listing bytes.Buffer // CTest takes no wrapper for its tests, so it is only asked for their commands.
	if err := c.runQuietly(ctx, process, &listing); err != nil {
		return nil, err
	}
	for name, test := range round.CTestProcesses(listing.Bytes(), process) {
		var output testrun.Tail
		if err := c.runQuietly(ctx, test, &output); err != nil {
			return nil, err
		}
		runs = append(runs, testrun.Run{Name: name, Output: output.Take()})
	}
	return runs, nil
}

// runQuietly returns only the errors of the farm.
func (c *check) runQuietly(ctx context.Context, process sandbox.Process, output io.Writer) error {
	step := c.step
	step.Kind, step.Process, step.Process.Output = warm.Own, process, output
	if _, err := c.pass.builder.Run(ctx, step); !verdict.IsFailure(err) {
		return err
	}
	return nil
}
