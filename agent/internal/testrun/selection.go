package testrun

import (
	"regexp"
	"slices"
	"strings"
)

// Selection is the tests to run. The zero Selection has them all.
type Selection struct {
	// Only has globs, in which * and ? are special. One matches a test's name, or the end of that after a slash.
	// A glob PROGRAM:CASE chooses cases of a program.
	Only []string
	// For a retry, Except has the programs that need not run again, and Failed those that must.
	Except, Failed []string
}

// choice is a glob for test programs, and one for their cases. cases is empty for the whole program.
type choice struct{ program, cases string }

// choices has every reading of the globs, since a program's own name may hold a colon.
func (s Selection) choices() (all []choice) {
	for _, glob := range s.Only {
		all = append(all, choice{program: glob})
		for i, c := range glob {
			if c == ':' && i > 0 && i < len(glob)-1 {
				all = append(all, choice{glob[:i], glob[i+1:]})
			}
		}
	}
	return all
}

// programPattern returns a regular expression, in a syntax that CTest shares, for the programs that must run.
func (s Selection) programPattern() string {
	var globs []string
	for _, c := range s.choices() {
		globs = append(globs, c.program)
	}
	slices.Sort(globs)
	return patternOf(slices.Compact(globs))
}

func patternOf(globs []string) string {
	var patterns []string
	for _, glob := range globs {
		patterns = append(patterns, strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(glob)))
	}
	return "(^|/)(" + strings.Join(patterns, "|") + ")$"
}

// caseFilter returns a GTEST_FILTER that suits all of the chosen programs, or "" if one of them must run whole.
func (s Selection) caseFilter() string {
	var cases []string
	for _, glob := range s.Only {
		i := strings.LastIndex(glob, ":")
		if i <= 0 {
			return ""
		}
		cases = append(cases, glob[i+1:])
	}
	return strings.Join(cases, ":")
}

// Matches reports whether any of the runs is of a test that Only names.
func (s Selection) Matches(runs []Run) bool {
	pattern, err := regexp.Compile(patternOf(s.Only))
	return err == nil && slices.ContainsFunc(runs, func(run Run) bool { return !run.mayLackCases && pattern.MatchString(run.Name) })
}
