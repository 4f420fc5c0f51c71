package diagnose

import (
	"path"
	"slices"
	"strings"
)

// liveEvents returns the events that the build did not recover from. A tolerated error counts again if its object file is later
// found missing.
func liveEvents(es events, end moment) []*event {
	var live []*event
	var missed, missedFiles []string
	var next *event
	var compiled moment // The position of the next compiler error.
	nextFailure, failsAgain := end, es.failsAgain()
	for i := len(es) - 1; i >= 0; i-- {
		e := &es[i]
		// Some projects go on after the configure of an optional part has failed.
		wentOn := e.from == fromConfigure && strings.Contains(e.lines[0], "configure: error") &&
			(nextFailure.progress-e.progress > someProgress || compiled.progress > e.progress+1)
		isTolerated := e.tolerated && !slices.ContainsFunc(missed, e.builds) && !slices.ContainsFunc(missedFiles, e.leftUnbuilt)
		if wentOn || e.retried && !failsAgain || e.wasProbe(next, end) || isTolerated {
			continue
		}
		live, next = append(live, e), e
		if e.isFailure() {
			nextFailure = e.moment
		}
		if e.from == fromCompiler && e.unit != "" && !strings.Contains(e.unit, "conftest") {
			compiled = e.moment
		}
		if file := e.missedFile(); file != "" {
			missedFiles = append(missedFiles, file)
		}
		if target := e.value("target"); target != "" {
			missed = append(missed, target)
		}
	}
	slices.Reverse(live)
	return live
}

var (
	exception       = lazyPattern(`^[\w.]*(?:Error|Exception|NotFound)\b`)
	continuesAnyway = lazyPattern(`(?i)\b(?:skipp(?:ing|ed)|disabl(?:ing|ed)|fall(?:ing|s)? back|continuing|(?:building|proceeding|going on) without|will not be (?:built|used)|using .* instead)\b`)
	complains       = lazyPattern(`(?i)error|fatal|\*\*\*`)
)

// wasProbe reports whether a hint came from an optional check, whose failure the build tolerates.
func (e *event) wasProbe(next *event, end moment) bool {
	if e.role != roleHint || e.value("key") != "" {
		return false
	}
	if len(e.after) > 0 && continuesAnyway().MatchString(e.after[0]) && !complains().MatchString(e.after[0]) {
		return true
	}
	isInline := func(line string) bool { return hasAnyPrefix(line, `File "<string>", line`, `File "<stdin>", line`) }
	if !exception().MatchString(e.text) || !slices.ContainsFunc(e.before[:], isInline) {
		return false
	}
	// The traceback of a "python -c" counts only if the build ends on it.
	switch {
	case next == nil:
		return end.line > e.line
	case next.role == roleStop:
		return next.progress > e.progress || next.priorLine > e.line
	case next.isFailure():
		return next.progress > e.progress || !next.isTerse() && !mentions(next.message, e.value("subject")+" python")
	}
	return true
}

// makeGood forgets the ignored errors of the target that a command makes.
func (es events) makeGood(command string) {
	const latest = 64 // More would cost too much for each command.
	for i := max(0, len(es)-latest); i < len(es); i++ {
		if es[i].ignored != "" && makes(command, es[i].ignored) {
			es[i].ignored = ""
		}
	}
}

var probeName = lazyPattern(`(?i)conftest|probe|try|check|detect|have[-_]|optional|config|test`)

// standing returns the errors of compilers and linkers that make has ignored, and that have left a product unbuilt.
// A trial compile is meant to fail at times, and so is a command that is not a compiler's.
func (es events) standing() (errors []*event) {
	for i := range es {
		e := &es[i]
		isOfProduct := e.ignored != "" && e.role == roleError && (e.from == fromCompiler || slices.Contains(linkKinds, e.rule.kind))
		// make has taken the dash off the -o of a link whose program was empty.
		if (isOfProduct || e.unbuilt != "" && e.value("argument") == "o") && !probeName().MatchString(path.Base(e.ignored)+" "+path.Base(e.unit)) {
			errors = append(errors, e)
		}
	}
	return errors
}
