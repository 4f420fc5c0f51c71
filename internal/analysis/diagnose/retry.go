package diagnose

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// retry detects that a failed make is run again, as by "make -j8 || make", and gets further.
type retry struct {
	commands [farProgress]string // A ring buffer of the latest commands.
	gaveUp   int64               // The line at which the outermost make failed, or 0.
	awaited  []string            // The targets that failed, and that have not been tried again.
	// isOrdered is set if the failed command was announced before its errors. In some logs all of stdout follows stderr.
	isOrdered bool
	goals     string // The make command that was typed last, without -j and the like. It is empty after a cd.
	isRetyped bool   // The same make has been typed again since.
}

// noteFailure starts the watch when the outermost make or ninja gives up.
func (r *retry) noteFailure(e *event, es events) {
	level, isMake := makeLevel(e.text)
	if e.isFailure() && !e.isFromMake() { // What ran make gives up too, and may now quote the log.
		r.awaited = nil
	}
	if !isMake || level > 0 || !e.isFailure() {
		return
	}
	r.gaveUp, r.awaited, r.isRetyped = e.line, nil, false
	for i := max(0, len(es)-maxFindings); i < len(es); i++ {
		failed := &es[i]
		target := failed.failedTarget()
		if target != "" && !failed.tolerated && !failed.retried && (len(r.awaited) == 0 || isObject(target)) {
			r.awaited = append(r.awaited, target)
		}
	}
	r.isOrdered = len(r.awaited) > 0 && slices.ContainsFunc(r.commands[:], func(command string) bool { return makes(command, r.awaited[0]) })
}

// noteWork marks the events of the failed run as retried, once every target that failed has been started again.
func (r *retry) noteWork(command string, now moment, es events) {
	if isTyped(command) {
		r.noteTyped(command)
		return
	}
	r.commands[now.progress%farProgress] = command
	if len(r.awaited) == 0 || !r.isOrdered && !r.isRetyped {
		return
	}
	isMade := func(target string) bool { return r.isRetyped || makes(command, target) }
	if !slices.ContainsFunc(r.awaited, isMade) {
		return
	}
	r.awaited = slices.DeleteFunc(slices.Clone(r.awaited), isMade)
	if len(r.awaited) == 0 {
		for i := range es {
			es[i].retried = es[i].retried || es[i].line <= r.gaveUp
		}
	}
}

func (r *retry) noteTyped(command string) {
	words := strings.Fields(command)
	at := slices.IndexFunc(words, func(word string) bool { return word == "make" || word == "gmake" || word == "ninja" })
	r.isRetyped = false
	switch {
	case slices.Contains(words, "cd") || slices.Contains(words, "pushd"):
		r.goals = ""
	case at >= 0 && slices.Contains(words, "-n"): // Only prints the commands.
		r.awaited = nil
	case at >= 0:
		goals := strings.Join(slices.DeleteFunc(words[at:], func(word string) bool {
			return hasAnyPrefix(word, "-j", "-k", "-v", "V=", "VERBOSE=") || strings.Trim(word, "0123456789") == ""
		}), " ")
		r.isRetyped, r.goals = goals == r.goals, goals
	}
}

// asProduct returns what the command that failed under a target was to make. It returns "" if that may have been a trial compile.
func (r *retry) asProduct(target string, now moment) string {
	isMade := slices.ContainsFunc(r.commands[:], func(command string) bool { return makes(command, target) })
	switch last := r.commands[now.progress%farProgress]; {
	case path.Ext(target) != "" || isMade:
		return target
	case slices.ContainsFunc(r.commands[:], func(command string) bool { return probeName().MatchString(outputOf(command)) }):
		return ""
	case target != "all" && target != "default":
		return target
	case strings.Contains(last, " -o ") && outputOf(last) != os.DevNull:
		return outputOf(last)
	}
	return ""
}

// makes reports whether target is the output of a command.
func makes(command, target string) bool {
	name := strings.TrimSuffix(path.Base(target), ".o")
	if !strings.Contains(command, name) || hasAnyPrefix(command, "rm ", "mv ", "ln ", "cp ", "echo ", "test ", "Making ") {
		return false
	}
	product := outputOf(command)
	return product == target || strings.HasSuffix(product, "/"+target)
}

// outputOf takes the last word of a command that does not name its output.
func outputOf(command string) string {
	words := strings.Fields(command)
	if at := slices.Index(words, "-o"); at >= 0 && at+1 < len(words) {
		return words[at+1]
	} else if at := slices.IndexFunc(words, isUnit); at >= 0 && slices.Contains(words, "-c") {
		return stem(words[at]) + ".o"
	} else if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// failedTarget returns what a make or a ninja says that it could not make.
func (e *event) failedTarget() string {
	switch _, isMake := makeLevel(e.text); {
	case !e.isFailure():
		return ""
	case isMake && e.rule.kind == finding.MakeRuleMissing && e.value("needer") != "":
		return e.value("needer")
	case isMake && e.value("target") == "":
		return e.value("subject")
	}
	return e.value("target")
}

func isObject(file string) bool { return path.Ext(file) == ".o" || path.Ext(file) == ".lo" }

// failsAgain reports whether a later run failed on the same target as the first. The first run's errors are then reported.
func (es events) failsAgain() bool {
	first := slices.IndexFunc(es, func(e event) bool { return e.retried && !e.tolerated && e.failedTarget() != "" })
	return first >= 0 && slices.ContainsFunc(es[first:], func(e event) bool { return !e.retried && e.failedTarget() == es[first].failedTarget() })
}
