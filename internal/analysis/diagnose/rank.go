package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// These limit how far a cause may lie before its failure, in lines that announce work or in all lines. Other jobs of a parallel
// build print theirs in between.
const (
	nearProgress = 2
	someProgress = 8
	farProgress  = 64
	nearLines    = 30
	tailLines    = 4
)

// maxCauses bounds the work of a ranking, and leaves room for repeats among the findings.
const maxCauses = 5 * maxFindings

// cause is an event that made the build fail.
type cause struct {
	*event
	failure  *event // Where the build gave up: the event itself, if nothing else says so.
	probe    probe  // The test of configure that lies behind it, if known.
	probeLog string
	hasLog   bool     // The log of that configure has been read.
	goals    []string // The targets that make was building, innermost first.
	// namesConfigLog says that the remedy chosen so far already sends the reader to autoconf's log.
	namesConfigLog bool
}

// ranking picks the causes among the events of a step.
type ranking struct {
	events []*event
	causes []cause
}

// rank returns the causes of a failure, the root first.
func rank(s *scanner, outcome Outcome) []cause {
	r := ranking{events: liveEvents(s.events, s.now)}
	start := 0
	for i, e := range r.events {
		if e.isFailure() && len(r.causes) < maxCauses {
			r.blame(e, r.events[start:i], r.events[i+1:])
			start = i + 1
		}
	}
	r.findCauseAtEnd(s, outcome, r.events[start:])
	if len(r.causes) == 0 {
		for _, e := range s.events.standing() {
			r.add(e, nil)
		}
	}
	if len(r.causes) == 0 && outcome == Failed {
		r.add(lastOutput(s), nil)
	}
	slices.SortStableFunc(r.causes, func(a, b cause) int { return int(a.line - b.line) })
	for i := range r.causes {
		r.causes[i].event = r.root(r.causes[i].event)
	}
	return withoutUnknown(withoutConsequences(r.causes))
}

func (r *ranking) add(e, failure *event) {
	if failure == nil {
		failure = e
	}
	if !slices.ContainsFunc(r.causes, func(c cause) bool { return c.event == e }) {
		r.causes = append(r.causes, cause{event: e, failure: failure, goals: r.goalsFrom(failure)})
	}
}

// blame finds the cause of a failure. before has the events since the previous failure, and after those that follow.
func (r *ranking) blame(failure *event, before, after []*event) {
	switch failure.role {
	case roleFatal:
		r.add(failure, nil)
	case roleVague:
		r.add(bestOf(before, failure, func(e *event) bool { return isMoreSpecific(e, failure) }), failure)
	case roleHeading:
		r.findCauseAfter(failure, before, after)
	default:
		r.findCauseBefore(failure, before)
	}
}

// isMoreSpecific reports whether e gives a better reason for a vague failure than the failure's own message.
func isMoreSpecific(e, vague *event) bool {
	switch kind := e.rule.kind; {
	case vague.rule.kind == finding.Unknown && kind != finding.Unknown:
		return within(e.last, vague.moment, 1) && (vague.isTerse() || !strings.Contains(e.text, "WARNING") || mentions(vague.message, e.value("subject")))
	case vague.rule.kind == finding.Unknown:
		return vague.isTerse() && within(e.last, vague.moment, 0)
	case kind == finding.CommandMissing && vague.from == fromConfigure && vague.value("subject") != "" && !concerns(e, vague):
		return false // The script went on without that command.
	default:
		return kind != finding.Unknown && (kind != vague.rule.kind || vague.value("subject") == "") && within(e.last, vague.moment, 0)
	}
}

// concerns reports whether configure would have used the missing command to find what it says is missing.
func concerns(command, failure *event) bool {
	name := path.Base(command.value("subject"))
	return mentions(failure.message, name) || mentions(name, failure.value("subject")) || strings.Contains(name, "conf") || command.inCheck
}

func (r *ranking) findCauseAfter(heading *event, before, after []*event) {
	if i := slices.IndexFunc(after, (*event).isFailure); i >= 0 && heading.value("target") == "" && after[i].role != roleHeading && after[i].rule.kind != finding.Unknown {
		return // The excerpt that follows has a verdict of its own.
	}
	if end := slices.IndexFunc(after, func(e *event) bool { return e.isFailure() || e.progress-heading.progress > nearProgress }); end >= 0 {
		after = after[:end]
	}
	if i := slices.IndexFunc(after, func(e *event) bool { return e.role == roleError }); i >= 0 {
		r.add(after[i], heading)
		return
	}
	isNear := func(e *event) bool { return within(e.last, heading.moment, 0) }
	behind := bestOf(before, heading, isNear)
	if ahead := bestOf(after, behind, func(*event) bool { return true }); ahead.rule.kind != finding.Unknown || behind.rule.kind == finding.Unknown {
		behind = ahead
	}
	r.add(behind, heading)
}

func (r *ranking) findCauseBefore(stop *event, before []*event) {
	errors := errorsLeadingTo(stop, before)
	target := stop.value("target")
	if i := slices.IndexFunc(r.events, func(e *event) bool { return e.line < stop.line && e.role == roleError && e.builds(target) }); i >= 0 {
		// Other compilations fail with a line of their own, if they matter.
		errors = slices.DeleteFunc(errors, func(e *event) bool {
			return e.line < r.events[i].line && (e.unit != "" || e.last.progress < r.events[i].progress)
		})
		errors = append(errors, r.events[i])
	} else if failsByItself(stop, before) {
		errors = slices.DeleteFunc(errors, func(e *event) bool { return e.from == fromCompiler && e.last.progress < stop.progress })
	}
	for _, e := range errors {
		r.add(e, stop)
	}
	passesOn := len(r.causes) > 0 && (len(before) == 0 || r.causes[len(r.causes)-1].rule.kind != finding.Unknown)
	if len(errors) == 0 && !passesOn {
		r.add(bestOf(before, stop, func(e *event) bool { return hintsAt(e, stop) }), stop)
	}
}

// failsByItself reports whether make's last command, which compiles nothing, printed an error of its own. If so, the errors of
// earlier commands were tolerated.
func failsByItself(stop *event, before []*event) bool {
	if _, isMake := makeLevel(stop.text); !isMake || len(before) == 0 || hasAnyPrefix(path.Ext(stop.value("target")), ".o", ".lo", ".mod") {
		return false
	}
	last := before[len(before)-1]
	return last.role == roleHint && last.line == stop.priorLine
}

// errorsLeadingTo returns the run of errors that ends at a stop.
func errorsLeadingTo(stop *event, before []*event) []*event {
	var errors []*event
	next, reach := stop.moment, int64(farProgress)
	if !stop.isFromMake() {
		reach = someProgress
	}
	compilerReach := int64(someProgress) // An earlier compiler error is found by the target's name instead.
	for _, e := range slices.Backward(before) {
		distance := next.progress - e.last.progress
		switch {
		case distance > reach:
			return errors
		case e.role == roleError && (e.unit == "" || distance <= compilerReach):
			errors, next, reach, compilerReach = append(errors, e), e.moment, nearProgress, 0
		case e.role == roleHint && e.rule.kind != finding.Unknown && within(e.last, stop.moment, 0):
			reach, compilerReach = nearProgress, 0
		}
	}
	return errors
}
