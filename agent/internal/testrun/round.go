package testrun

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

var (
	//go:embed wrap.sh
	wrapScript string
	//go:embed debug.sh
	debugScript string
)

// ownDir is in the job's temporary directory, and no trace records it.
var ownDir = path.Base(trace.OwnPrefix) + "tests"

const resultsDir = "results"

// Round is one run of a job's check command.
type Round struct {
	Env jobenv.Env
	// Harness is the build system whose own command runs the tests. It is empty for a recipe's command.
	Harness string
	// Variables are for the tests alone.
	Variables jobenv.Variables
	Selection Selection
	// Debug runs the tests under gdb, except that CTest only lists them. Patience is as that of SuspectTests.
	Debug    bool
	Patience time.Duration

	// began is the file system's time at the start.
	began  int64
	lines  lineWriter
	gtest  gtestReader
	ctest  ctestReader
	serial serialReader
}

// isKnown reports whether kiln can reach a harness's tests one by one. Otherwise it can only set variables for the whole step, compilers included.
func isKnown(harness string) bool {
	return slices.Contains([]string{buildsystem.Autotools, buildsystem.CMake, buildsystem.Meson}, harness)
}

func (r *Round) inJob(name string) string { return path.Join(r.Env.Places.Temp, ownDir, name) }

func (r *Round) buildFiles() files {
	if dir := r.Env.Spec.GetBuildDir(); dir != "" {
		return openFiles(r.Env.Dirs.Source(), dir)
	}
	return openFiles(r.Env.Places.HostBuild, ".")
}

// Adapt returns the check step's process as this round runs it. ok is false if it is known that no test is chosen.
func (r *Round) Adapt(p sandbox.Process) (_ sandbox.Process, ok bool) {
	variables, forTests := jobenv.Variables{}, r.withCaseFilter(p.Env)
	if r.Harness != buildsystem.CMake && r.Harness != buildsystem.Meson {
		variables["KILN_TESTS"], variables["MAKEFILES"] = r.inJob(""), strings.TrimSpace(environ.Get(p.Env, "MAKEFILES")+" "+r.inJob("tests.mk"))
	}
	p.Argv, ok = slices.Clone(p.Argv), true
	switch r.Harness {
	case buildsystem.Autotools:
		for name, value := range forTests {
			variables[trace.TestEnvPrefix+name] = value
		}
	case buildsystem.CMake:
		if variables, p.Argv = forTests, append(p.Argv, r.ctestArguments()...); r.Debug {
			p.Argv = append(p.Argv, "--show-only=json-v1")
		}
	case buildsystem.Meson:
		p.Argv, ok = r.withMesonArguments(p.Argv, forTests)
	default:
		maps.Copy(variables, forTests)
	}
	for name, value := range variables {
		p.Env = environ.With(p.Env, name, value)
	}
	return p, ok
}

// withCaseFilter returns the tests' variables, with a GTEST_FILTER for the chosen cases. That keeps what the project's own filter leaves out.
func (r *Round) withCaseFilter(stepEnv []string) jobenv.Variables {
	const name = "GTEST_FILTER"
	variables := r.Variables.Clone()
	if filter := r.caseFilter(); filter != "" {
		if _, leftOut, has := strings.Cut(cmp.Or(variables[name], environ.Get(stepEnv, name)), "-"); has {
			filter += "-" + leftOut
		}
		variables[name] = filter
	}
	return variables
}

// caseFilter returns the GTEST_FILTER for the whole step. wrap.sh sets one for each of automake's tests.
func (r *Round) caseFilter() string {
	switch r.Harness {
	case buildsystem.Autotools:
		return ""
	case buildsystem.CMake, buildsystem.Meson:
		return r.Selection.caseFilter()
	}
	return strings.Join(r.Selection.Only, ":") // The command may run GoogleTest's programs by itself.
}

func (r *Round) ctestArguments() []string {
	const mostNames = 200 // CTest's regular expressions have a limit.
	switch {
	case len(r.Selection.Failed) > mostNames:
		return []string{"--rerun-failed"}
	case len(r.Selection.Failed) > 0: // Tests of one name must all run again, to be told apart as before.
		return []string{"--tests-regex", patternOf(r.Selection.Failed)}
	case len(r.Selection.Only) > 0:
		return []string{"--tests-regex", r.Selection.programPattern()}
	}
	return nil
}

func (r *Round) withMesonArguments(argv []string, variables jobenv.Variables) (_ []string, ok bool) {
	var wrapper []string
	if len(variables) > 0 {
		wrapper = append([]string{"env"}, variables.List()...)
	}
	if r.Debug {
		const timeForGDB = "30"
		argv, wrapper = append(argv, "--timeout-multiplier", timeForGDB), append(wrapper, "/bin/sh", r.inJob("debug"))
	}
	if wrapper != nil {
		argv = append(argv, "--wrapper", shellquote.Join(wrapper...))
	}
	if len(r.Selection.Only)+len(r.Selection.Except) == 0 {
		return argv, true
	}
	build := r.buildFiles()
	defer build.close()
	names := chosenMesonTests(build, r.Selection)
	return slices.Concat(argv, []string{"--"}, names), len(names) > 0
}

// Begin must be called before the round's process starts, and again if that starts again. It returns a writer for the process's output.
func (r *Round) Begin() (io.Writer, error) {
	dir := r.Env.Dirs.Temp() + "/" + ownDir
	err := cmp.Or(disk.RemoveAll(dir), os.MkdirAll(dir+"/"+resultsDir, 0o777))
	var exported []string
	if r.Harness == buildsystem.Autotools {
		exported = slices.Sorted(maps.Keys(r.Variables))
	}
	for name, text := range map[string]string{"wrap": wrapScript, "debug": debugScript, "tests.mk": makefileFor(exported),
		"patience": fmt.Sprintln(r.patienceSeconds()), "choose": chooserFor(r.Selection, r.Env.Places.Build, r.Debug)} {
		err = cmp.Or(err, os.WriteFile(dir+"/"+name, []byte(text), 0o666))
	}
	stat, _ := disk.Lstat(dir + "/choose")
	r.began, r.gtest, r.ctest, r.serial = stat.Ctime, gtestReader{}, ctestReader{}, serialReader{}
	r.lines = lineWriter{read: func(line string) {
		r.gtest.read(line)
		r.ctest.read(line)
		r.serial.read(line)
	}}
	return &r.lines, err
}

// End returns the tests that the harness has run.
func (r *Round) End() []Run {
	if r.began == 0 {
		return nil
	}
	r.lines.flush()
	own, build := openFiles(r.Env.Dirs.Temp(), ownDir), r.buildFiles()
	defer own.close()
	defer build.close()
	wrapped := readAutomake(own)
	others := r.readOtherHarnesses(build, wrapped)
	if len(wrapped)+len(others) == 0 { // Otherwise the cases in the log are what a harness has shown of its failed tests.
		return r.gtest.end("")
	}
	for i, run := range others {
		others[i].mayLackCases = run.Parent == "" && !isKnown(r.Harness)
	}
	return append(wrapped, others...)
}

func (r *Round) readOtherHarnesses(build files, wrapped []Run) (runs []Run) {
	if r.Env.Spec.GetSystem() == buildsystem.Autotools {
		runs = r.serial.without(wrapped)
	}
	if len(r.ctest.tests) > 0 {
		var log string
		if build.changedAt(ctestLog) >= r.began {
			log = build.text(ctestLog)
		}
		runs = append(runs, r.ctest.end(log)...)
	}
	for _, log := range r.written(build, "meson-logs/testlog*.json") {
		runs = append(runs, readMeson(build.text(log), mesonTests(build))...)
	}
	return runs
}

// written returns the files that match a pattern and that this round has written.
func (r *Round) written(dir files, pattern string) []string {
	names, _ := doublestar.Glob(dir, pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	return slices.DeleteFunc(names, func(name string) bool { return dir.changedAt(name) < r.began })
}
