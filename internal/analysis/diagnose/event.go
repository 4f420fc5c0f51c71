package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

const (
	maxEvents = 1024
	// linesAfter is how many of the lines after a message are kept with it.
	linesAfter              = 6
	maxOthers, maxIncluders = 100, 8
)

// moment is a point in a log.
type moment struct {
	line     int64
	progress int64 // How many lines have announced work.
}

// event is a message that a rule has matched.
type event struct {
	*match
	moment
	place
	role    role // The rule's role, unless the message's origin implies a stronger one.
	from    origin
	message string    // Without place and severity.
	lines   []string  // As logged.
	before  [3]string // The lines that lead up to it; the first may be empty.
	after   []string
	// prior is the line just before the message. It is empty if that line announced work or belonged to a warning.
	prior     string
	priorLine int64
	check     string // The last test of configure before it, if that said no.
	unit      string // The source file being compiled.
	caller    frame
	macro     macroUse
	// includers has the installed headers that lead to its file, and noted the files of its notes.
	includers, noted []string
	refused          string    // The header, as the project names it, that is not for this processor.
	dirs             []makeDir // Where make was at work, latest last.
	last             moment    // The position of the last message that was folded into this one.
	others           []string  // The subjects of those messages.
	unbuilt          string    // The target that its command should have made.
	inAutogen        bool
	inCheck          bool   // The message stands where the result of a configure test should.
	tolerated        bool   // The build has gone on past this error.
	ignored          string // The target whose failure make has ignored, until a later command makes that.
	retried          bool   // Its make has been run again.
}

func (e *event) isFailure() bool {
	return e.role == roleFatal || e.role == roleVague || e.role == roleStop || e.role == roleHeading
}

// isFromMake reports whether make printed the message. In a parallel build, other output may separate it from its cause.
func (e *event) isFromMake() bool {
	_, isMake := makeLevel(e.text)
	return isMake || strings.Contains(e.text, ": recipe for target ")
}

// isFromAutoconf reports whether the message is an error of an autoconf configure script, which writes a config.log.
func (e *event) isFromAutoconf() bool {
	return e.from == fromConfigure && autoconfError().MatchString(e.lines[0])
}

// isTerse reports whether a message is too short to give a reason, as "Cannot continue" is.
func (e *event) isTerse() bool { return len(e.message) < 36 }

// continues reports whether next is more of the same failure: of one link, or of one compilation.
func (e *event) continues(next *event) bool {
	if e.role != roleError || next.role != roleError || e.tolerated || e.retried || e.from != next.from ||
		next.progress-e.last.progress > farProgress {
		return false
	}
	if e.from == fromCompiler {
		return (e.file == next.file || e.unit != "" && e.unit == next.unit) && !next.rule.canExplain(e.rule.kind)
	}
	return e.rule.kind == next.rule.kind && next.progress == e.last.progress
}

func (e *event) fold(next *event) {
	e.last = next.moment
	switch subject := next.name(); {
	case next.isGarbled():
	case e.isGarbled():
		*e = *next
	case len(e.others) < maxOthers && subject != "" && subject != e.name() && !slices.Contains(e.others, subject):
		e.others = append(slices.Clip(e.others), subject)
	}
}

// isGarbled reports whether a symbol has a piece of another message in it. ld writes a line in pieces, so two under make -j mix theirs.
func (e *event) isGarbled() bool {
	symbol := e.value("subject")
	return e.rule.kind == finding.UndefinedReference &&
		(strings.Contains(symbol, ": ") || strings.Contains(symbol, "/") && !strings.Contains(symbol, "operator/"))
}

// name returns what a message is about, as the message itself gives it.
func (e *event) name() string {
	if name := e.value("subject"); name != "" || e.rule.kind != finding.LibraryMissing {
		return name
	}
	return e.rule.subject.fill(e.value)
}

// builds reports whether target is compiled from the source file in which e occurred.
func (e *event) builds(target string) bool {
	if e.from != fromCompiler || target == "" {
		return false
	}
	name, _, _ := strings.Cut(path.Base(target), ".")
	source, _, _ := strings.Cut(path.Base(e.unit), ".")
	return source != "" && (name == source || strings.HasSuffix(name, "-"+source) || strings.HasSuffix(name, "_"+source))
}

// source returns the file that a failed target is made from, if its name tells, as CMake's "ring.f.o" does.
func (e *event) source() string {
	if name, ok := strings.CutSuffix(path.Base(e.value("target")), ".o"); ok && isUnit(name) {
		return name
	}
	return ""
}

// events are those of one step, in the order of the log.
type events []event

func (es *events) add(e event) {
	if n := len(*es); n > 0 && (*es)[n-1].continues(&e) {
		(*es)[n-1].fold(&e)
		return
	}
	if len(*es) == maxEvents {
		es.thin()
	}
	*es = append(*es, e)
}

// thin frees room in a full list. It keeps the latest events, those around the first failure, and the first errors.
func (es *events) thin() {
	const quarter = maxEvents / 4
	old, latest := (*es)[:3*quarter], (*es)[3*quarter:]
	first := slices.IndexFunc(old, func(e event) bool { return e.isFailure() && !e.tolerated })
	var kept events
	for i, e := range old {
		nearFailure := first >= 0 && i > first-quarter/2 && i < first+quarter/2
		if !e.tolerated && (nearFailure || e.role == roleError && len(kept) < quarter) {
			kept = append(kept, e)
		}
	}
	*es = slices.Concat(kept, latest)
}

// resume marks as harmless all events since a build tool last gave up, or since a test failed.
func (es events) resume(by *rule) {
	for i := len(es) - 1; i >= 0 && es[i].role != roleStop && !es[i].tolerated; i-- {
		if es[i].rule.kind == finding.TestFailure && !by.canExplain(finding.TestFailure) {
			return
		}
		es[i].tolerated = true
	}
}

// ignore marks as harmless the output of the command whose failure a make at that level has just ignored.
func (es events) ignore(at moment, level int, target string) {
	for i := len(es) - 1; i >= 0 && !es[i].tolerated && at.progress-es[i].last.progress <= 1; i-- {
		if its, isMake := makeLevel(es[i].text); isMake && es[i].isFailure() && its <= level {
			return
		}
		es[i].tolerated, at = true, es[i].moment
		es[i].ignored = target
	}
}
