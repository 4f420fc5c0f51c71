package testrun

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// mesonTests returns the names of the tests that Meson has configured.
func mesonTests(build files) (names []string) {
	var tests []struct{ Name string }
	_ = json.Unmarshal([]byte(build.text("meson-info/intro-tests.json")), &tests) // Then there are none.
	for _, test := range tests {
		names = append(names, test.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// chosenMesonTests returns the arguments that make `meson test` run a selection.
func chosenMesonTests(build files, selection Selection) []string {
	pattern, err := regexp.Compile(selection.programPattern())
	return slices.DeleteFunc(mesonTests(build), func(name string) bool {
		return len(selection.Only) > 0 && (err != nil || !pattern.MatchString(name)) || slices.Contains(selection.Except, name)
	})
}

// readMeson returns the tests in one of Meson's JSON logs. names are those that it has configured.
func readMeson(log string, names []string) (runs []Run) {
	for line := range strings.Lines(log) {
		var test struct {
			Name, Result, Stdout, Stderr string
			Duration                     float64
			ReturnCode                   int
		}
		if json.Unmarshal([]byte(line), &test) != nil {
			continue
		}
		run := Run{Name: plainMesonName(test.Name, names), State: mesonState(test.Result), Took: time.Duration(test.Duration * float64(time.Second)),
			TimedOut: test.Result == "TIMEOUT"}
		output := test.Stdout + test.Stderr
		if test.Result == "FAIL" || test.Result == "ERROR" {
			run.Signal = signalName(-test.ReturnCode)
		} else if run.State == failed {
			output += "[" + test.Result + "]\n"
		}
		runs = append(runs, withCases(run, output)...)
	}
	return runs
}

// plainMesonName drops the project and the suites, which Meson's logs put before a test's name.
func plainMesonName(logged string, names []string) string {
	for i := range logged {
		if _, found := slices.BinarySearch(names, logged[i:]); found && (i == 0 || logged[i-1] == ' ' || logged[i-1] == ':') {
			return logged[i:]
		}
	}
	return logged
}

func mesonState(word string) kilnv1.TestState {
	switch word {
	case "OK", "EXPECTEDFAIL":
		return passed
	case "SKIP", "IGNORED":
		return skipped
	}
	return failed
}
