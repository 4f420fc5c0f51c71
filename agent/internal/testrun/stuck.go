package testrun

import (
	"context"
	_ "embed"
	"io"
	"path"
	"strings"
	"time"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/spawn"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed stuck.sh
var stuckScript string

// Stuck is a program that was still running when its job's time was up.
type Stuck struct {
	Program string
	// Test is the name of the test that the program belongs to, if that is known.
	Test      string
	Backtrace string
}

// StuckBacktraces attaches gdb, if there is one, to the job's own programs in a sandbox. start starts a process there.
func StuckBacktraces(ctx context.Context, places jobenv.Places, start func(context.Context, *kilnv1.ShellCommand) (spawn.Process, error)) (all []Stuck) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	process, err := start(ctx, spawn.Command("/bin/sh", "-c", stuckScript, "sh", path.Join(places.Temp, ownDir, resultsDir)))
	if err != nil {
		return nil
	}
	var printed strings.Builder
	_, _ = spawn.Wait(process, &printed, io.Discard) // What it has printed so far is of use too.
	for fields := strings.Split(printed.String(), "\x00")[1:]; len(fields) >= 3; fields = fields[3:] {
		if frames := framesIn(fields[2]); frames != "" {
			all = append(all, Stuck{fields[0], fields[1], frames})
		}
	}
	return all
}

// framesIn returns the start of the backtraces in gdb's output, or "" if it has none.
func framesIn(output string) string {
	_, frames, _ := strings.Cut(output, "kiln-backtrace\n")
	frames, _, _ = strings.Cut(frames, "[Inferior ")
	if frames = strings.TrimLeft(frames, "\n"); !strings.Contains("\n"+frames, "\n#0 ") {
		return ""
	}
	return frames[:min(len(frames), longestOutput/2)]
}

// AddStuck adds backtraces to the output of a test, and to that of the case that it was stopped in.
func (t *Tally) AddStuck(test string, programs ...Stuck) {
	for _, stuck := range programs {
		t.addToFailures(test, "[the backtrace of "+stuck.Program+", when its time was up]\n"+stuck.Backtrace)
	}
}
