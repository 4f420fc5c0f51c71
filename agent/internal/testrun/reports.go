package testrun

import (
	"fmt"
	"slices"
	"strings"
)

// Reports returns the tests in the JUnit and TAP files that the recipe names, and the patterns for which the round has written no file.
// A file that cannot be read counts as a failed test.
func (r *Round) Reports() (runs []Run, unmatched []string) {
	dirs := []files{r.buildFiles()}
	if r.Env.Places.Build != r.Env.Places.Source && r.Env.Spec.GetBuildDir() == "" {
		dirs = append(dirs, openFiles(r.Env.Dirs.Source(), "."))
	}
	matched := map[string]bool{}
	for _, dir := range dirs {
		seen := map[string]bool{}
		for _, pattern := range r.Env.Spec.GetTests().GetReports() {
			for _, name := range r.written(dir, pattern) {
				if !seen[name] {
					runs = append(runs, readReport(name, dir.text(name))...)
				}
				matched[pattern], seen[name] = true, true
			}
		}
		dir.close()
	}
	for i, run := range runs {
		runs[i].FailsStep = run.State == failed
	}
	return runs, slices.DeleteFunc(slices.Clone(r.Env.Spec.GetTests().GetReports()), func(pattern string) bool { return matched[pattern] })
}

func readReport(name, text string) []Run {
	text = strings.TrimLeft(text, "\ufeff \r\n")
	if strings.HasPrefix(text, "<") {
		runs, err := readJUnit(text)
		if err != nil {
			runs = append(runs, Run{Name: name, State: failed, Output: fmt.Sprintf("The report is not whole: %v\n", err)})
		}
		return runs
	}
	runs := readTAP(text)
	if runs == nil && !tapPlan.MatchString(text) {
		return []Run{{Name: name, State: failed, Output: "The report is neither JUnit nor TAP with a plan.\n"}}
	}
	for i, run := range runs {
		runs[i].Name = name + ":" + run.Name
	}
	return runs
}
