// Package testrun chooses which of a project's tests run, and reads the result of each from the project's own harness.
package testrun

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	passed  = kilnv1.TestState_TEST_STATE_PASSED
	failed  = kilnv1.TestState_TEST_STATE_FAILED
	skipped = kilnv1.TestState_TEST_STATE_SKIPPED
	flaky   = kilnv1.TestState_TEST_STATE_FLAKY
)

// A Run is one execution of one test.
type Run struct {
	Name, Parent   string
	State          kilnv1.TestState
	Took           time.Duration
	Output, Signal string
	// TimedOut is true for a program that its harness has stopped.
	TimedOut bool
	// IsCutOff is true for a test that has left no result, since its step was stopped.
	IsCutOff bool
	// FailsStep is true for a failure that the step's exit code may not show.
	FailsStep bool
	// mayLackCases is true for a program that got a GTEST_FILTER which was not made for it.
	mayLackCases bool
}

// longestOutput is how much is kept of the end of what a test prints.
const longestOutput = 16 << 10

func endOf(text string) string {
	if len(text) <= longestOutput {
		return text
	}
	_, whole, hasLines := strings.Cut(text[len(text)-longestOutput:], "\n")
	if !hasLines || whole == "" {
		whole = text[len(text)-longestOutput:]
	}
	return "[...]\n" + whole
}

// Tail keeps the last lines that are added to it.
type Tail []byte

func (t *Tail) add(line string) { *t = append(append(t.trimmed(), line...), '\n') }

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(t.trimmed(), p...)
	return len(p), nil
}

func (t *Tail) trimmed() Tail {
	if len(*t) <= 4*longestOutput {
		return *t
	}
	return append((*t)[:0], (*t)[len(*t)-2*longestOutput:]...)
}

// Take returns the lines, and starts again.
func (t *Tail) Take() string {
	text := endOf(string(*t))
	*t = (*t)[:0]
	return text
}

// signalName returns "" for a number that is no signal's.
func signalName(number int) string { return unix.SignalName(syscall.Signal(number)) }

// withCases returns a test program's run, followed by those of the cases that its whole output shows.
func withCases(program Run, output string) []Run {
	var gtest gtestReader
	for line := range strings.Lines(output) {
		gtest.read(plainLine(line))
	}
	cases := gtest.end(program.Signal)
	if len(cases) == 0 {
		cases = readTAP(output)
	}
	program.Output = endOf(output)
	for i, c := range cases {
		if c.State == failed && program.State != failed { // The harness expects that, or the program tests a harness.
			return []Run{program}
		}
		cases[i].Name, cases[i].Parent = program.Name+":"+c.Name, program.Name
	}
	return append([]Run{program}, cases...)
}
