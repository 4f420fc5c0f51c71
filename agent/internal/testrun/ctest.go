package testrun

import (
	"regexp"
	"strings"
)

// ctestReader finds tests in CTest's output.
type ctestReader struct {
	runs []Run
	// outcomes has CTest's own word for how each run ended.
	outcomes []string
	// output is what follows the last result, which --output-on-failure fills.
	output outputTail
}

var ctestResult = regexp.MustCompile(`^ *\d+/\d+ +Test +#\d+: (.+?) \.{3,} *(?:\*\*\*)?(.+?) +([\d.]+) sec$`)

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
	run := Run{Name: result[1], State: failed, Took: seconds(result[3]), Signal: ctestSignals[result[2]]}
	switch result[2] {
	case "Passed":
		run.State = passed
	case "Skipped", "Not Run (Disabled)":
		run.State = skipped
	}
	c.runs, c.outcomes = append(c.runs, run), append(c.outcomes, result[2])
}

func (c *ctestReader) endOutput() {
	if text := c.output.take(); len(c.runs) > 0 && c.runs[len(c.runs)-1].Output == "" {
		c.runs[len(c.runs)-1].Output = text
	}
}

// ctestLog has every test's whole output.
const ctestLog = "Testing/Temporary/LastTest.log"

var ctestLogEntry = regexp.MustCompile(`(?m)^\d+/\d+ Test: (.*)\n(?:.*\n){2,20}?Output:\n-{20,}\n`)

// end returns the tests, with the output that log has for them.
func (c *ctestReader) end(log string) (runs []Run) {
	outputs := map[string][]string{}
	for _, entry := range strings.Split(log, "<end of output>") {
		if at := ctestLogEntry.FindStringSubmatchIndex(entry); at != nil {
			name := entry[at[2]:at[3]]
			outputs[name] = append(outputs[name], entry[at[1]:])
		}
	}
	for i, run := range c.runs {
		output := run.Output
		if logged := outputs[run.Name]; len(logged) > 0 {
			output, outputs[run.Name] = logged[0], logged[1:]
		}
		if run.State == failed && c.outcomes[i] != "Failed" && run.Signal == "" { // Such as a timeout, or output that was required.
			output += "[" + c.outcomes[i] + "]\n"
		}
		runs = append(runs, withCases(run, output)...)
	}
	return runs
}
