package testrun

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ctestReader finds tests in CTest's output.
type ctestReader struct {
	tests []ctestRun
	// output is what follows the last result, which --output-on-failure fills.
	output Tail
}

type ctestRun struct {
	Run
	// number is CTest's own for the test, and outcome its word for how that ended.
	number  int
	outcome string
}

var ctestResult = regexp.MustCompile(`^ *\d+/\d+ +Test +#(\d+): (.+?) \.{3,} *(?:\*\*\*)?(.+?) +([\d.]+) sec$`)

var ctestSignals = map[string]string{
	"Exception: SegFault": "SIGSEGV", "Exception: Illegal": "SIGILL", "Exception: Numerical": "SIGFPE",
	"Subprocess aborted***Exception:": "SIGABRT", "Child aborted***Exception:": "SIGABRT", "Bus error***Exception:": "SIGBUS",
}

func (c *ctestReader) read(line string) {
	var result []string
	if strings.HasSuffix(line, " sec") {
		result = ctestResult.FindStringSubmatch(line)
	}
	if result == nil {
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "Start ") || strings.Contains(line, "% tests passed, ") {
			c.endOutput()
		} else {
			c.output.add(line)
		}
		return
	}
	c.endOutput()
	test := ctestRun{Run{Name: result[2], State: failed, Took: seconds(result[4]), Signal: ctestSignals[result[3]]}, number(result[1]), result[3]}
	switch test.outcome {
	case "Timeout":
		test.TimedOut = true
	case "Passed":
		test.State = passed
	case "Skipped", "Not Run (Disabled)":
		test.State = skipped
	}
	c.tests = append(c.tests, test)
}

func (c *ctestReader) endOutput() {
	if text := c.output.Take(); len(c.tests) > 0 && c.tests[len(c.tests)-1].Output == "" {
		c.tests[len(c.tests)-1].Output = text
	}
}

// ctestLog has every test's whole output.
const ctestLog = "Testing/Temporary/LastTest.log"

var ctestLogEntry = regexp.MustCompile(`(?m)^(\d+)/\d+ Test: (.*)\n(?:.*\n){2,20}?Output:\n-{20,}\n`)

// end returns the tests in CTest's own order, with the output that log has for them.
func (c *ctestReader) end(log string) (runs []Run) {
	outputs := map[string]string{}
	for entry := range strings.SplitSeq(log, "<end of output>") {
		if at := ctestLogEntry.FindStringSubmatchIndex(entry); at != nil {
			outputs[entry[at[2]:at[3]]+" "+entry[at[4]:at[5]]] = entry[at[1]:]
		}
	}
	slices.SortStableFunc(c.tests, func(a, b ctestRun) int { return a.number - b.number })
	for _, test := range c.tests {
		output, isLogged := outputs[fmt.Sprint(test.number, " ", test.Name)]
		if !isLogged {
			output = test.Output
		}
		if test.State == failed && test.outcome != "Failed" && test.Signal == "" { // Such as a timeout, or output that was required.
			output += "[" + test.outcome + "]\n"
		}
		runs = append(runs, withCases(test.Run, output)...)
	}
	return runs
}
