package testrun

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/trace"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// hookMakefile puts wrap.sh before each test. Only automake's parallel harness, from 1.12 on, has those driver flags.
// A test never sees KILN_TESTS, so a suite that it runs itself is left alone.
const hookMakefile = `kiln_tests := $(KILN_TESTS)
kiln_wraps = $(and $(am__common_driver_flags),$(kiln_tests))
check-TESTS: export KILN_TESTS = $(kiln_wraps)
%.log: override TESTS_ENVIRONMENT += $(if $(kiln_wraps),/bin/sh "$(kiln_tests)/wrap")
`

// makefileFor returns what make reads before each of the project's makefiles.
func makefileFor(variables []string) string {
	text := hookMakefile + "ifneq ($(kiln_tests),)\n"
	for _, name := range variables {
		text += fmt.Sprintf("check-TESTS check-local: export override %s = $(value %s%[1]s)\n", name, trace.TestEnvPrefix)
	}
	return text + "endif\n"
}

// chooserFor returns the shell code that wrap.sh asks whether to run a test. It also gives the test its name from the top of the build.
func chooserFor(selection Selection, buildDir string, debug bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "dir=$PWD/; name=${dir#%s/}${name#./}\nrun= whole= cases=\n", shellquote.Join(buildDir))
	if len(selection.Only) == 0 {
		text.WriteString("run=1\n")
	} else { // Under a recipe's command, the step has a filter that is not meant for these tests.
		fmt.Fprintf(&text, "case $GTEST_FILTER in %s*) GTEST_FILTER=*${GTEST_FILTER#%[1]s} ;; esac\n", shellquote.Join(strings.Join(selection.Only, ":")))
	}
	for _, c := range selection.choices() {
		action := "whole=1"
		if c.cases != "" {
			action = "cases=$cases:" + shellquote.Join(c.cases)
		}
		fmt.Fprintf(&text, "case $name in %s | */%[1]s) run=1 %s ;; esac\n", shellPattern(c.program), action)
	}
	for _, name := range selection.Except {
		fmt.Fprintf(&text, "[ \"$name\" != %s ] || run=\n", shellquote.Join(name))
	}
	if debug {
		text.WriteString("debug=1\n")
	}
	return text.String() + `[ "$whole" ] || [ ! "$cases" ] || export GTEST_FILTER="${cases#:}${GTEST_FILTER#"${GTEST_FILTER%%-*}"}"` + "\n"
}

var literalPart = regexp.MustCompile(`[^*?]+`)

func shellPattern(glob string) string {
	return literalPart.ReplaceAllStringFunc(glob, func(part string) string { return "'" + strings.ReplaceAll(part, "'", `'\''`) + "'" })
}

var (
	trsResult  = regexp.MustCompile(`(?m)^\s*:test-result:\s*(\w+)`)
	exitStatus = regexp.MustCompile(`(?m)^[A-Z]+ .* \(exit status: (\d+)\)\n?\z`)
)

// readAutomake returns the results that wrap.sh has left.
func readAutomake(own files) (runs []Run) {
	entries, _ := fs.ReadDir(own, resultsDir)
	for _, entry := range entries {
		if path.Ext(entry.Name()) == "" {
			runs = append(runs, readAutomakeTest(own, entry.Name())...)
		}
	}
	return runs
}

// readAutomakeTest returns a test's run, and those of its cases. Its files are named PID-TIME.
func readAutomakeTest(own files, name string) []Run {
	file := resultsDir + "/" + name
	run, output := Run{Name: strings.TrimSuffix(own.text(file), "\n")}, own.text(file+".log")
	for _, result := range trsResult.FindAllStringSubmatch(own.text(file+".trs"), -1) {
		run.State = worseOf(run.State, automakeState(result[1]))
	}
	if run.State == 0 {
		run.State, run.IsCutOff, output = failed, true, output+"[the test was stopped before it ended]\n"
	}
	_, began, _ := strings.Cut(name, "-")
	run.Took = time.Duration(max(0, number(strings.TrimSpace(own.text(file+".end")))-number(began)))
	const lastLine = 4 << 10
	if status := exitStatus.FindStringSubmatch(output[max(0, len(output)-lastLine):]); status != nil {
		run.Signal, output = signalName(number(status[1])-128), strings.TrimSuffix(output, status[0])
	}
	return withCases(run, output)
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // Anything else counts as 0.
	return n
}

func automakeState(word string) kilnv1.TestState {
	switch word {
	case "PASS", "XFAIL":
		return passed
	case "SKIP":
		return skipped
	}
	return failed
}

// worseOf returns the state of a test that has parts of two states. The zero state is that of no part.
func worseOf(a, b kilnv1.TestState) kilnv1.TestState {
	switch {
	case a == failed || b == failed:
		return failed
	case a == passed:
		return passed
	}
	return b
}

// serialReader finds tests in the output of automake's older harness, which runs one at a time and prints each one's state after its output.
type serialReader struct {
	runs   []Run
	output Tail
}

var serialResult = regexp.MustCompile(`^(PASS|FAIL|SKIP|XFAIL|XPASS): (\S+)$`)

// without returns the tests that are not among those of the parallel harness, which prints the same lines.
func (s *serialReader) without(wrapped []Run) []Run {
	known := map[string]bool{}
	for _, run := range wrapped {
		known[path.Base(run.Name)] = true
	}
	return slices.DeleteFunc(s.runs, func(run Run) bool { return known[path.Base(run.Name)] })
}

func (s *serialReader) read(line string) {
	if result := serialResult.FindStringSubmatch(line); result != nil {
		s.runs = append(s.runs, Run{Name: result[2], State: automakeState(result[1]), Output: s.output.Take()})
	} else if strings.HasPrefix(line, "make") && strings.Contains(line, ": Entering directory") {
		s.output.Take() // What came before is the compilers'.
	} else {
		s.output.add(line)
	}
}
