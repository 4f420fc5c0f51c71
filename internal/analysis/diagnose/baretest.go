package diagnose

import (
	"path"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var (
	testGoal    = lazyPattern(`(?i)^(?:run|do|u|c|unit|self|installed|build)?[-_]?(?:checks?|test(?:s|ing|suite)?)(?:[-_][\w-]+)?$|^[\w-]+[-_](?:check|tests?|testing)$|\.chk(?:exe|sh)_?$`)
	testVerdict = lazyPattern(`(?i)assert|fail|expected|toleranc|incorrect|wrong|mismatch|segmentation fault|abort|signal|differ|bus error|floating point exception|illegal instruction|\*\*\*.* Error 13[2469]$`)
	buildsTest  = lazyPattern(`(?i)link|\bld\b|compil|No such file`)
)

// describeBareTest recognises the failure of a test that make runs with no test harness. The goal must be named like a test,
// and the last output must sound like a test's.
func describeBareTest(f *kilnv1.Finding, c cause) {
	words := c.lastOutput()
	goal := slices.IndexFunc(c.goals, func(goal string) bool { return testGoal().MatchString(path.Base(goal)) })
	if goal < 0 || isBuilt(c.goals[0]) && path.Ext(c.goals[0]) != "" || c.from == fromConfigure ||
		!testVerdict().MatchString(words) && !testVerdict().MatchString(c.failure.text) || buildsTest().MatchString(words) {
		return
	}
	f.Kind, f.Subject = finding.TestFailure, c.goals[0]
	f.Summary = "make " + f.Subject + " failed: " + clip(words, maxTextBytes)
	f.Remedy = "Read the test's output around this line, and run it by itself."
}

// goalsFrom returns the make target that failed, followed by the enclosing targets that failed because of it.
func (r *ranking) goalsFrom(failure *event) []string {
	var goals []string
	for _, e := range r.events {
		if target := e.value("target"); e.line >= failure.line && e.role == roleStop && target != "" && len(goals) < maxFindings {
			goals = append(goals, target)
		}
	}
	return goals
}
