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

	"github.com/kiln/kiln/agent/internal/sandbox"
)

// The first argument of the agent's program when it runs as the tracer, and as the process that becomes the step under ptrace.
const (
	tracerName = "kiln-tracer"
	traceeName = "kiln-tracee"
)

const cannotStart = 126

// It is not left to main, since any program may embed an agent.
func init() {
	if len(os.Args) != 2 || !strings.HasPrefix(os.Args[0], "/proc/self/") {
		return
	}
	run := map[string]func(request) (int, error){tracerName: traceStep, traceeName: becomeStep}[os.Args[1]]
	if run == nil {
		return
	}
	var r request
	code, err := cannotStart, gob.NewDecoder(io.NewSectionReader(exchange(), 0, largestTrace)).Decode(&r)
	if err == nil {
		code, err = run(r)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kiln: cannot trace the step:", err)
		code = cannotStart
	}
	syscall.Exit(code) // With the race detector, os.Exit would first wait a second.
}

// exchangeFile is kept so that no finalizer closes it.
var exchangeFile *os.File

func exchange() *os.File {
	if exchangeFile == nil {
		syscall.CloseOnExec(programFD)
		syscall.CloseOnExec(exchangeFD)
		exchangeFile = os.NewFile(exchangeFD, "trace")
	}
	return exchangeFile
}

// traceStep runs the step, writes its trace, and returns its exit code.
func traceStep(r request) (int, error) {
	// The step gets these signals itself. The tracer must outlive it, to write the trace.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	// Many kernels let a process read the memory of its descendants alone, so orphans must stay those.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	recorder := newRecorder(r.Options)
	run := runNotifying
	if r.Method == Ptrace {
		run = runPtracing
	}
	status, err := run(r, recorder)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(io.NewOffsetWriter(exchange(), 0))
	err = gob.NewEncoder(out).Encode(recorder.finish(status))
	return sandbox.ExitCode(status), errors.Join(err, out.Flush())
}

// command has a shell look the program up on the job's PATH, and report a missing one as a shell does.
func (r request) command() (program string, argv []string) {
	if r.Program != "" {
		return r.Program, r.Argv
	}
	return "/bin/sh", slices.Concat([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, r.Argv)
}
