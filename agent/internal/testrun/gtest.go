package testrun

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// gtestReader finds the cases of GoogleTest in a program's output.
type gtestReader struct {
	cases []Run
	// running is the case that has begun and not ended, or "".
	running   string
	isSkipped bool
	output    Tail
}

// A case's own output may lack its last newline, so the line that ends the case need not start with the mark.
var gtestEnd = regexp.MustCompile(`\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+).*?(?: \((\d+) ms\))?$`)

func (g *gtestReader) read(line string) {
	if _, name, begins := strings.Cut(line, "[ RUN      ] "); begins {
		g.running, _, _ = strings.Cut(name, " ")
		g.isSkipped, g.output = false, nil
		return
	} else if g.running == "" {
		return
	} else if strings.HasPrefix(line, "[==========] ") && strings.Contains(line, " ran.") { // Several processes print at once, as MPI's ranks do.
		g.running = ""
		return
	}
	var end []string
	if strings.Contains(line, "] "+g.running) {
		end = gtestEnd.FindStringSubmatch(line)
	}
	if end == nil || end[2] != g.running {
		g.isSkipped = g.isSkipped || strings.HasPrefix(line, "[     SKIP ]") // UCX prints that, and then OK.
		g.output.add(line)
		return
	}
	if before := line[:len(line)-len(end[0])]; before != "" {
		g.output.add(before)
	}
	milliseconds, _ := strconv.Atoi(end[3]) // The time can be turned off.
	run := Run{Name: g.running, State: passed, Took: time.Duration(milliseconds) * time.Millisecond, Output: g.output.Take()}
	if end[1] == "FAILED" {
		run.State = failed
	} else if end[1] == "SKIPPED" || g.isSkipped {
		run.State = skipped
	}
	g.cases, g.running, g.isSkipped = append(g.cases, run), "", false
}

const endedInCase = "[the program ended during this case]"

// end returns the cases. One that is still running has ended with its program, by the given signal if that is known.
func (g *gtestReader) end(signal string) []Run {
	if g.running != "" {
		g.output.add(endedInCase)
		g.cases = append(g.cases, Run{Name: g.running, State: failed, Output: g.output.Take(), Signal: signal, FailsStep: true})
		g.running, g.isSkipped = "", false
	}
	return g.cases
}
