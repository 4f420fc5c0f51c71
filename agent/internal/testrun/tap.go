package testrun

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	tapPlan  = regexp.MustCompile(`(?m)^1\.\.(\d+)\b`)
	tapPoint = regexp.MustCompile(`^(not )?ok\b *(\d*)(?: +-)? *(.*?)(?: *# *(?i:(skip|todo))\S* *(.*))?$`)
)

// readTAP returns the test points of output in the Test Anything Protocol, or none for other output.
func readTAP(output string) (runs []Run) {
	plan := tapPlan.FindStringSubmatch(output)
	if plan == nil && !strings.HasPrefix(output, "TAP version ") {
		return nil
	}
	var remarks Tail
	// The protocol puts a point's diagnostics after it.
	addRemarks := func() {
		if text := remarks.Take(); len(runs) > 0 {
			runs[len(runs)-1].Output += text
		}
	}
	for line := range strings.Lines(output) {
		point := tapPoint.FindStringSubmatch(plainLine(line))
		if point == nil {
			if !tapPlan.MatchString(line) {
				remarks.add(plainLine(line))
			}
			continue
		}
		addRemarks()
		run := Run{Name: cmp.Or(point[3], point[2], strconv.Itoa(len(runs)+1)), State: passed}
		if directive := strings.ToLower(point[4]); directive == "skip" && point[1] == "" {
			run.State, run.Output = skipped, point[5]+"\n"
		} else if point[1] != "" && directive != "todo" {
			run.State = failed
		}
		runs = append(runs, run)
	}
	addRemarks()
	if plan == nil || plan[1] != strconv.Itoa(len(runs)) || strings.Contains("\n"+output, "\nBail out!") {
		runs = append(runs, Run{Name: "the plan", State: failed, Output: "The tests did not run as they were planned.\n" + endOf(output)})
	}
	return runs
}
