package diagnose

import (
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// findCauseAtEnd looks for causes among the events that follow the last explicit failure.
func (r *ranking) findCauseAtEnd(s *scanner, outcome Outcome, tail []*event) {
	for _, e := range tail {
		since := s.endFor(e).progress - e.last.progress
		wentOn := since > nearProgress || e.line < s.dirs.left || since > 0 && successMessage().MatchString(s.recent[0].Text)
		if e.role == roleError && !wentOn {
			r.add(e, nil)
		}
	}
	var last *event
	switch {
	case len(r.causes) > 0:
	case outcome == Failed:
		last = bestOf(tail, nil, func(e *event) bool { return e.role == roleError || within(e.last, s.now, 0) })
	case s.name != "": // In a step that still runs, the last line is only the latest.
	case s.configLog.active:
		last = s.configLog.probes[0].cause
	default:
		last = bestOf(tail, nil, func(e *event) bool { return e.line > s.dirs.left && endsLog(e, s.endFor(e)) })
	}
	if last != nil {
		r.add(last, nil)
	}
}

var successMessage = lazyPattern(`(?i)\b(?:done|success\w*|complete[d!]?|finished|built|passed|skipp\w+|ignor\w+|continuing|falling back)\b`)

// endsLog reports whether a hint is the last notable line of a log whose outcome is unknown.
func endsLog(hint *event, end moment) bool {
	if !within(hint.last, end, 0) || hint.value("key") != "" || strings.Contains(strings.ToLower(hint.text), "warning") {
		return false
	}
	switch hint.rule.kind {
	case finding.AutogenToolMissing, finding.AutotoolsVersionSkew, finding.LineEndings, finding.SubmoduleMissing, finding.TestFailure:
		return true // Scripts often stumble on after these.
	}
	return end.line-hint.line <= tailLines && !slices.ContainsFunc(hint.after, successMessage().MatchString)
}

// lastOutput makes an event from the last line of a step that failed with no message that a rule knows.
func lastOutput(s *scanner) *event {
	last := s.recent[0]
	e := s.newEvent(&match{rule: &rule{kind: finding.Unknown, role: roleStop}, text: last.Text}, last.Text)
	e.line, e.prior, e.before = last.Number, "", [3]string{"", e.before[0], e.before[1]}
	return &e
}

var inspectionCommand = lazyPattern(`[$#](?: +(?:(?:ls|cat|grep|find|which|echo|uname|ldd|nm|file|head|tail|env|pwd|lscpu|module list|git (?:status|log))\b.*|\S+ (?:--version|-[vV])))?$`)

// notePrompt notes commands that a user types to inspect a failure, so that they do not count as progress of the build.
func (s *scanner) notePrompt(command string) {
	switch {
	case s.name != "" || command[0] != '$' && !isPrompt(command) || !inspectionCommand().MatchString(command):
		s.prompted = moment{}
	case s.prompted.line == 0:
		s.prompted = moment{s.now.line - 1, s.now.progress}
	}
}

// endFor returns where the command that printed an event ends, or else the log.
func (s *scanner) endFor(e *event) moment {
	if e.line <= s.prompted.line {
		return s.prompted
	}
	return s.now
}
