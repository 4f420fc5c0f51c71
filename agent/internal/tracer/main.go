package tracer

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/trace"
)

// The first argument of the agent's program when it runs as the tracer, and as the process that becomes the step under ptrace.
const (
	tracerName = "kiln-tracer"
	traceeName = "kiln-tracee"
)

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) != 2 || !strings.HasPrefix(os.Args[0], "/proc/self/") || os.Args[1] != tracerName && os.Args[1] != traceeName {
		return
	}
	syscall.CloseOnExec(programFD)
	syscall.CloseOnExec(exchangeFD)
	exchange := os.NewFile(exchangeFD, "trace")
	var r request
	code, err := 0, gob.NewDecoder(io.NewSectionReader(exchange, 0, largestTrace)).Decode(&r)
	if err == nil && os.Args[1] == traceeName {
		err = becomeStep(r)
	} else if err == nil {
		code, err = traceStep(r, exchange)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kiln: cannot trace the step:", err)
		code = spawn.CannotStart
	}
	syscall.Exit(code) // With the race detector, os.Exit would first wait a second.
}

// traceStep runs the step, writes its trace, and returns its exit code.
func traceStep(r request, exchange *os.File) (int, error) {
	// The step gets these signals itself. The tracer must outlive it, to write the trace.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	// Many kernels let a process read only its descendants' memory, so orphans must remain the tracer's descendants.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	recorder := newRecorder(r.Options)
	run := runNotifying
	if r.Method == Ptrace {
		run = runPtracing
	}
	status, err := run(r, recorder)
	if errors.Is(err, syscall.E2BIG) || err != nil && r.Program != "" { // The job's own command cannot be started.
		return 0, errors.Join(err, gob.NewEncoder(io.NewOffsetWriter(exchange, 0)).Encode(&trace.Trace{Incomplete: "it did not start"}))
	} else if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(io.NewOffsetWriter(exchange, 0))
	err = gob.NewEncoder(out).Encode(recorder.finish(status))
	return spawn.ExitCode(status), errors.Join(err, out.Flush())
}

// command has a shell look the program up on the job's PATH, and report a missing one as a shell does.
func (r request) command() (program string, argv []string) {
	if r.Program != "" {
		return r.Program, r.Argv
	}
	return "/bin/sh", slices.Concat([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, r.Argv)
}
