package tracer

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/trace"
)

// launch is an exec that is expected to succeed.
type launch struct {
	// path is as the caller gave it, and file what that leads to.
	path string
	file *file
	executable
	// firstArgs are argv[0] and argv[1], as far as there are any.
	firstArgs  []string
	argv, envp uint64
}

// executable is what the kernel reads of a program, without a call that the tracer would see.
type executable struct {
	isCompiled bool
	// interpreter is that of a #! line, or the dynamic loader.
	interpreter string
}

func (c *call) exec(path string, argv, envp uint64) {
	p, ok := c.find(path, followLink)
	if !ok {
		return
	} else if p.kind != regular || unix.Access(p.file.path, unix.X_OK) != nil { // A search of the PATH goes on.
		c.touch(p, trace.Look)
		return
	}
	l := launch{path: path, file: p.file, executable: c.recorder.examine(p.file), firstArgs: c.memory.texts(argv, 2), argv: argv, envp: envp}
	next := c.process.inherited
	next.command = c.commandFor(l)
	c.followCompile(l, &next)
	c.recorder.processes.set(c.process, next)
	c.noteCompiler(l, &next) // If make starts the compiler itself, the process has only now become the recipe's.
	c.process.usesLoaderCache.Store(false)

	c.find(path, followLink) // The symlinks on the way count for the new command.
	c.touch(p, trace.Read)
	runs := c.noteInterpreters(l)
	next.isDash = filepath.Base(runs.path) == "dash"
	next.isShell = slices.Contains(shells, filepath.Base(runs.path))
	next.isUnloggedGit = filepath.Base(l.path) == "git" && environ.Get(c.memory.texts(envp, math.MaxInt), "GIT_TRACE") == ""
	if next.phase == outsideCcache {
		next.program = l.programName(next.program)
	}
	c.recorder.processes.set(c.process, next)
	if l.isCompiled && p.file.area == inWorkspace {
		c.recorder.update(c.process, func(command *command) { command.RanOwnProgram = true })
	}
}

var shells = []string{"sh", "dash", "bash", "ksh", "zsh"}

// noteInterpreters returns the compiled program that will run.
func (c *call) noteInterpreters(l launch) *file {
	const deepest = 5
	runs, e := l.file, l.executable
	for range deepest {
		p, ok := c.find(c.absolute(e.interpreter), followLink)
		if !ok {
			break
		}
		if c.touch(p, trace.Read); e.isCompiled || p.kind != regular {
			break
		}
		runs, e = p.file, c.recorder.examine(p.file)
	}
	return runs
}

// script returns the file that a shell is told to run, or "".
func (l launch) script() string {
	if slices.Contains(shells, filepath.Base(l.path)) && len(l.firstArgs) > 1 && !strings.HasPrefix(l.firstArgs[1], "-") {
		return l.firstArgs[1]
	}
	return ""
}

func (l launch) programName(parents string) string {
	switch name := filepath.Base(l.path); {
	case l.script() != "":
		return filepath.Base(l.script())
	case name == "ccache" && len(l.firstArgs) > 1:
		return filepath.Base(l.firstArgs[1])
	case strings.Contains(l.path, "/lib/gcc"), strings.Contains(l.path, "/libexec/"):
		return parents
	default:
		return name
	}
}

func (r *recorder) examine(f *file) executable {
	if known, ok := r.programs.Load(f); ok && !f.changing.Load() {
		return known.(executable)
	}
	e := readExecutable(f.path)
	r.programs.Store(f, e)
	return e
}

func readExecutable(path string) (e executable) {
	program, err := os.Open(path)
	if err != nil {
		return e
	}
	defer program.Close()
	start := make([]byte, 256)
	n, _ := program.Read(start)
	if line, isScript := bytes.CutPrefix(start[:n], []byte("#!")); isScript {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		if words := bytes.Fields(line); len(words) > 0 {
			e.interpreter = string(words[0])
		}
		return e
	}
	binary, err := elf.NewFile(program)
	e.isCompiled = err == nil
	if !e.isCompiled {
		return e
	}
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), unix.PathMax))
			e.interpreter = string(bytes.TrimRight(name, "\x00"))
		}
	}
	return e
}

func (c *call) invocation(l launch) trace.Invocation {
	return trace.Invocation{Dir: c.process.workingDir(c.thread), Program: l.path, Argv: c.memory.texts(l.argv, math.MaxInt), Env: c.memory.texts(l.envp, math.MaxInt)}
}
