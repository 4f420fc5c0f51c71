package testrun

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/sandbox"
)

// SuspectTests are tests to run again under gdb.
type SuspectTests struct {
	Tests []string
	// Patience is how long they may run before they are stopped for a backtrace. It is 0 for tests that have crashed.
	Patience time.Duration
}

// Suspects returns the first tests that have crashed, and the first that have timed out.
func Suspects(runs []Run) (all []SuspectTests) {
	const mostCrashed, mostTimedOut, longestPatience = 10, 3, time.Minute
	var crashed, timedOut SuspectTests
	for _, run := range runs {
		if run.TimedOut && len(timedOut.Tests) < mostTimedOut {
			timedOut = SuspectTests{append(timedOut.Tests, run.Name), min(longestPatience, max(timedOut.Patience, run.Took))}
		} else if run.Signal != "" && run.State == failed {
			if last := len(crashed.Tests) - 1; last >= 0 && crashed.Tests[last] == run.Parent { // Only the case that crashed need run.
				crashed.Tests = crashed.Tests[:last]
			}
			crashed.Tests = append(crashed.Tests, run.Name)
		}
	}
	crashed.Tests = crashed.Tests[:min(len(crashed.Tests), mostCrashed)]
	return slices.DeleteFunc([]SuspectTests{crashed, timedOut}, func(s SuspectTests) bool { return len(s.Tests) == 0 })
}

// patienceSeconds leaves time for gdb to start.
func (r *Round) patienceSeconds() int {
	const startOfGDB = 2
	if r.Patience == 0 {
		return 0
	}
	return int(r.Patience.Seconds()) + startOfGDB
}

// ctestListing is what `ctest --show-only=json-v1` prints.
type ctestListing struct {
	Tests []struct {
		Name       string
		Command    []string
		Properties []struct {
			Name  string
			Value json.RawMessage
		}
	}
}

// CTestProcesses yields, by name, a process that runs each of the listed tests under gdb. ctest is the process that has listed them.
func (r *Round) CTestProcesses(printed []byte, ctest sandbox.Process) iter.Seq2[string, sandbox.Process] {
	var listing ctestListing
	_ = json.NewDecoder(bytes.NewReader(printed[max(0, bytes.IndexByte(printed, '{')):])).Decode(&listing) // Before CMake 3.14 there is none.
	return func(yield func(string, sandbox.Process) bool) {
		for _, test := range listing.Tests {
			p, variables := ctest, []string(nil)
			p.Argv = append([]string{"/bin/sh", r.inJob("debug")}, test.Command...)
			for _, property := range test.Properties {
				switch property.Name {
				case "WORKING_DIRECTORY":
					_ = json.Unmarshal(property.Value, &p.Dir)
				case "ENVIRONMENT":
					_ = json.Unmarshal(property.Value, &variables)
				}
			}
			for _, variable := range variables {
				name, value, _ := strings.Cut(variable, "=")
				p.Env = environ.With(p.Env, name, value)
			}
			if len(test.Command) > 0 && !yield(test.Name, p) {
				return
			}
		}
	}
}

// AddBacktrace takes a program's run from a round with Debug. It adds what gdb has printed there to the output of that program,
// and to that of the case that it ended in.
func (t *Tally) AddBacktrace(debugged Run) {
	if frames := framesIn(debugged.Output); frames != "" && debugged.Parent == "" {
		t.addToFailures(debugged.Name, "[the backtrace, from another run under gdb]\n"+frames)
	}
}

func (t *Tally) addToFailures(program, text string) {
	for _, result := range t.byName {
		if result.GetFailedRuns() > 0 && (result.GetName() == program || result.GetParent() == program && strings.Contains(result.GetOutput(), endedInCase)) {
			result.Output += t.keep(text)
		}
	}
}
