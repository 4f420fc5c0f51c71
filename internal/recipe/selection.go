package recipe

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Selection picks jobs by -t: the name of a target or of a job, or a glob of either.
type Selection struct {
	patterns []string
	used     []bool
	offered  []string
}

// Select returns a Selection. With no pattern it picks every job.
func Select(patterns []string) *Selection {
	return &Selection{patterns: patterns, used: make([]bool, len(patterns))}
}

// Picks reports whether a job is selected.
func (s *Selection) Picks(target, job string) bool {
	const maxOffered = 20
	if len(s.offered) < maxOffered && !slices.Contains(s.offered, job) {
		s.offered = append(s.offered, job)
	}
	picked := len(s.patterns) == 0
	for i, pattern := range s.patterns {
		if matches(pattern, target) || matches(pattern, job) {
			picked, s.used[i] = true, true
		}
	}
	return picked
}

// Err reports a pattern that has picked nothing.
func (s *Selection) Err() error {
	if i := slices.Index(s.used, false); i >= 0 {
		return &Error{Cause: fmt.Sprintf("no target or job matches %q; choose from %s", s.patterns[i], strings.Join(s.offered, ", "))}
	}
	return nil
}

// mayPick rules a target out cheaply, before its keys are read.
func (s *Selection) mayPick(target string) bool {
	return len(s.patterns) == 0 || slices.ContainsFunc(s.patterns, func(pattern string) bool {
		return strings.ContainsAny(pattern, "*?[") || strings.HasPrefix(pattern, target)
	})
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A malformed glob can still be a name.
	return matched || pattern == name
}
