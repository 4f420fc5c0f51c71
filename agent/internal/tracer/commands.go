package tracer

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
)

// This file decides where one command ends and the next begins.

// TargetsMakefile makes make tell each recipe its target, so that the tracer can group lines by recipe.
// Every make reads it first if the variable MAKEFILES names it. It does not change MAKEFILE_LIST.
const TargetsMakefile = "$(MAKEFILE_LIST): ;\nMAKEFILE_LIST :=\noverride " + targetVariable + " = $@\nexport " + targetVariable + "\n"

const targetVariable = "KILN_TARGET"

var (
	runners = map[string]trace.Role{"make": trace.Make, "gmake": trace.Make, "ninja": trace.Ninja, "ninja-build": trace.Ninja}
	// generator matches the programs whose only effect on the script that runs them is their files and their exit status.
	generator = regexp.MustCompile(`^(automake(-[\d.]+)?|config\.status)$`)
	// cmakeBookkeeping matches what CMake's makefiles run to keep CMake's own records, and cmakeProgress what they run to show progress.
	cmakeBookkeeping = regexp.MustCompile(`cmake3?"? (-E cmake_depends |-S.* --check-build-system )`)
	cmakeProgress    = regexp.MustCompile(`cmake3?"? -E cmake_(echo_color|progress_start|progress_report) `)
)

// commandFor returns the command that a process belongs to after an exec.
func (c *call) commandFor(l launch) *command {
	r, p := c.recorder, c.process
	current := p.command
	if p.forkedByRunner {
		p.forkedByRunner = false
		current = c.startLine(current, c.invocation(l))
	}
	if current.Role == trace.Step {
		r.first.Do(func() { current.streams = streamsOf(c.thread) })
	}
	name := filepath.Base(l.path)
	if script := l.script(); script != "" {
		name = filepath.Base(script)
	}
	role, isRunner := runners[name]
	switch {
	// A make whose input or output is redirected stays part of its parent command, since an incremental run would print something different.
	case r.options.Recipes && isRunner && l.isCompiled && (current.Role == trace.Step || current.Role == trace.Recipe) &&
		streamsOf(c.thread).inherit(current.streams):
		return c.startProgram(current, role, l)
	case !r.options.Recipes && current.Role == trace.Step && generator.MatchString(name):
		return c.startProgram(current, trace.Generator, l)
	case !r.options.Recipes && current.Role == trace.Step && name == "git" && procLink(c.thread, "fd/0") == os.DevNull:
		return c.startProgram(current, trace.GitCall, l)
	}
	return current
}

// streams has what a process's standard input, output and error are open on.
type streams [3]string

func streamsOf(thread int) streams {
	return streams{procLink(thread, "fd/0"), procLink(thread, "fd/1"), procLink(thread, "fd/2")}
}

// inherit reports whether a program has the same streams as the command that starts it, which then neither feeds it
// input nor reads its output.
func (s streams) inherit(from streams) bool {
	return !slices.ContainsFunc(s[:], func(stream string) bool { return stream != os.DevNull && !slices.Contains(from[:], stream) })
}

// startProgram begins the command of a runner, or of a part of a script.
func (c *call) startProgram(parent *command, role trace.Role, l launch) *command {
	r, invocation := c.recorder, c.invocation(l)
	if len(invocation.Argv) == 0 {
		return parent
	}
	words := withoutKeepGoing(WithoutJobs(invocation.Argv))
	flags := withoutKeepGoing(WithoutJobs(strings.Fields(environ.Get(invocation.Env, "MAKEFLAGS"))))
	if len(flags) > 0 && !strings.ContainsAny(flags[0], "-=") { // make passes its one-letter options on as one word.
		flags[0] = strings.ReplaceAll(flags[0], "k", "")
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "" })
	}
	digest := digestOf(blob.Digest{}, trace.Invocation{Dir: invocation.Dir, Argv: slices.Concat(words, flags), Env: invocation.Env})
	streams := streamsOf(c.thread)

	r.mu.Lock()
	defer r.mu.Unlock()
	name := invocation.Dir + ": " + strings.Join(words, " ")
	for parent.children[childKey{role, name}] != nil {
		name += " again"
	}
	started := r.addCommand(parent, role, name)
	started.Digest, started.Invocation, started.streams = digest, invocation, streams
	started.Unheard = role.IsPart() && streams.inherit(parent.streams)
	c.process.head(started)
	return started
}

// startLine returns the command for something that a runner starts.
func (c *call) startLine(runner *command, line trace.Invocation) *command {
	r, text := c.recorder, strings.Join(line.Argv, " ")
	key := childKey{trace.Recipe, environ.Get(line.Env, targetVariable)}
	streams := streamsOf(c.thread)
	switch stdout := streams[1]; {
	case runner.Role == trace.Ninja:
		key.name, line = NinjaName(strings.TrimPrefix(text, "/bin/sh -c ")), trace.Invocation{}
	case stdout != runner.streams[1] && strings.HasPrefix(stdout, "pipe:"):
		key = childKey{role: trace.Query}
	case strings.Contains(text, "cmake") && (cmakeBookkeeping.MatchString(text) || cmakeProgress.MatchString(text)):
		key = childKey{role: trace.Bookkeeping}
	}
	if r.options.DryRun && key.role != trace.Query {
		defer syscall.Kill(c.process.id, syscall.SIGKILL) //nolint:errcheck // It is stopped in its call, so it is there.
	}
	var target string
	if path := c.absolute(key.name); runner.Role == trace.Make && path != "" {
		if f := r.files.resolve(path, keepLink, c.thread).file; f.area == inWorkspace {
			target = f.name
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	started := runner.children[key]
	if started == nil {
		started = r.addCommand(runner, key.role, key.name)
	}
	if key.role == trace.Recipe {
		started.Digest, started.Target, started.streams = digestOf(started.Digest, line), target, streams
		started.Lines = append(started.Lines, started.Digest)
		c.process.head(started)
	}
	return started
}

// head makes a process's exit status count as that of a command. The caller must hold the recorder's lock.
func (p *process) head(c *command) {
	p.heads = append(p.heads, c)
	c.running++
}

// NinjaName returns the name that a trace has for the recipe with a command line.
func NinjaName(line string) string { return blob.Sum([]byte(line)).String()[:32] }

var jobsFlag = regexp.MustCompile(`^(-j\d*|--jobs(=\d+)?|--jobserver-.*)$`)

// WithoutJobs leaves out the words that say how many recipes run at once.
func WithoutJobs(words []string) (kept []string) {
	for i, word := range words {
		isCount := i > 0 && words[i-1] == "-j" && strings.Trim(word, "0123456789") == ""
		if !isCount && !jobsFlag.MatchString(word) {
			kept = append(kept, word)
		}
	}
	return kept
}

// withoutKeepGoing leaves out the option that, like the number of jobs, decides only how far a failed build gets.
func withoutKeepGoing(words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return word == "-k" || word == "-k0" })
}

// incidental matches the variables that differ between two runs of a command that does the same.
var incidental = regexp.MustCompile(`^(MAKEFLAGS|MFLAGS|GNUMAKEFLAGS|MAKE_RESTARTS|MAKE_TERM...|_|OLDPWD|SHLVL|GIT_TRACE|KILN_JOBS|KILN_RDMA_DEVICES|CUDA_VISIBLE_DEVICES|` +
	`CCACHE_\w+|_ModuleTable\w*|__LMOD_\w*|__MODULES_\w*|_LMFILES_\w*|MODULEPATH\w*|GTEST_FILTER|` + trace.TestEnvPrefix + `\w+)$`)

// IsIncidental reports whether a variable has no effect on what a command makes.
func IsIncidental(name string) bool { return incidental.MatchString(name) }

func digestOf(earlier blob.Digest, invocation trace.Invocation) blob.Digest {
	env := slices.DeleteFunc(slices.Clone(invocation.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return IsIncidental(name)
	})
	slices.Sort(env)
	hash := sha256.New()
	fmt.Fprint(hash, earlier, len(invocation.Argv), "\x00", strings.Join(slices.Concat([]string{invocation.Dir}, invocation.Argv, env), "\x00"))
	return blob.Digest(hash.Sum(nil))
}
