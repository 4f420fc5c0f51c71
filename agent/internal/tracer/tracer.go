// Package tracer records what a step's commands do to files. It needs no root and no cgo.
//
// The agent's own program runs again inside the sandbox, and starts the step there under a seccomp filter. The filter
// stops each system call that names a file until the tracer has noted it. So paths mean to the tracer what they mean to the step.
package tracer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/trace"
)

// Method is how the kernel tells the tracer of a system call.
type Method string

// The methods, the best first.
const (
	// Seccomp is user notification, which needs Linux 5.5.
	Seccomp Method = "seccomp"
	// Ptrace is slower, and keeps a step from using a debugger.
	Ptrace Method = "ptrace"
	// Off traces nothing.
	Off Method = "off"
)

// Options say what is traced. Their paths are as the step sees them.
type Options struct {
	Method Method
	// Workspace has the directory for each of trace.Tops.
	Workspace map[string]string
	// Mounted are the node's directories and files that show within those, as an SDK in /tmp does.
	Mounted []string
	// Repositories are the delivered .git directories, as paths of a trace.
	Repositories []string
	// Stage has the directories that the step installs to. What it does there is noted only as Command.Installs.
	Stage []string
	// Ignored are directories that are no input, such as the compiler cache.
	Ignored []string
	// Recipes has each recipe of make and ninja recorded as a command. Otherwise each generator is.
	Recipes bool
	// Warnings keeps the part of each command's output that may hold warnings.
	Warnings bool
	// DryRun kills each line of a recipe before it starts. The trace then shows what make would run, and what it would remove.
	DryRun bool
	// Program, if set, is started with the process's arguments and environment just as they are. Otherwise a shell looks it up.
	Program string
	// Network says that the step can reach other hosts.
	Network bool
}

// request is what the agent gives the tracer.
type request struct {
	Options
	Argv, Env []string
	// OwnProgram starts the agent's program in the sandbox.
	OwnProgram []string
}

// The descriptors that the tracer inherits. It reads its request from exchangeFD, and writes the trace over it.
const (
	programFD  = sandbox.FirstFile
	exchangeFD = sandbox.FirstFile + 1
)

const largestTrace = 2 << 30

// errTracerFailed keeps a fault of kiln's own processes from being taken for the step's exit code.
var errTracerFailed = errors.New("kiln could not start or trace the step; the attempt's log says why")

// Run is like box.Run, but also returns a trace. If the tracer was killed, the trace is empty and marked incomplete.
func Run(ctx context.Context, box *sandbox.Sandbox, p sandbox.Process, options Options) (sandbox.Exit, *trace.Trace, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return sandbox.Exit{}, nil, err
	}
	defer program.Close()
	fd, err := unix.MemfdCreate("trace", unix.MFD_CLOEXEC)
	if err != nil {
		return sandbox.Exit{}, nil, err
	}
	exchange := os.NewFile(uintptr(fd), "trace")
	defer exchange.Close()
	own := p.OwnProgram(fmt.Sprint("/proc/self/fd/", programFD))
	if err := gob.NewEncoder(exchange).Encode(request{options, p.Argv, p.Env, own}); err != nil {
		return sandbox.Exit{}, nil, err
	}
	// The job's environment is for the step alone: an LD_PRELOAD or a GODEBUG must not reach the tracer.
	p.Argv, p.Env = slices.Concat(own, []string{tracerName}), nil
	p.Files, p.Supervised = []*os.File{program, exchange}, true
	exit, err := box.Run(ctx, p)
	t := &trace.Trace{}
	decodeErr := gob.NewDecoder(bufio.NewReader(io.NewSectionReader(exchange, 0, largestTrace))).Decode(t)
	if decodeErr != nil && err == nil && exit.Code == spawn.CannotStart && !exit.Stopped {
		err = errTracerFailed // A step that exits with this code leaves a trace.
	}
	if decodeErr != nil || t.Check() != nil {
		t = &trace.Trace{Incomplete: "it was killed"}
	}
	exit.MissingMounts = slices.DeleteFunc(exit.MissingMounts, func(m sandbox.MissingMount) bool {
		return !slices.ContainsFunc(t.Files, func(f trace.File) bool {
			return strings.HasPrefix(f.Path, m.Point+"/") || f.Path == m.Point && !m.IsDead
		})
	})
	return exit, t, err
}

// Choose returns the first of the methods that works in the sandbox. If none does, it returns Off and says why.
func Choose(ctx context.Context, box *sandbox.Sandbox, methods ...Method) (Method, error) {
	var problems []error
	for _, method := range methods {
		err := try(ctx, box, method)
		if err == nil {
			return method, nil
		}
		problems = append(problems, fmt.Errorf("%s: %w", method, err))
	}
	return Off, errors.Join(problems...)
}

func try(ctx context.Context, box *sandbox.Sandbox, method Method) error {
	const probe = "/kiln-probe"
	var said bytes.Buffer
	p := sandbox.Process{Argv: []string{"/bin/sh", "-c", "(test ! -e " + probe + ")"}, Dir: "/", Output: &said}
	exit, t, err := Run(ctx, box, p, Options{Method: method})
	if err != nil {
		return err
	}
	if exit.Code != 0 || t.Incomplete != "" || !slices.ContainsFunc(t.Files, func(f trace.File) bool { return f.Path == probe }) {
		return errors.New(cmp.Or(strings.TrimSpace(said.String()), t.Incomplete, "the trace is empty"))
	}
	return nil
}
