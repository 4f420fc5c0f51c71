package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// describeStop describes a failure where the log shows that the build stopped, but no rule knows why.
func (r reporter) describeStop(f *kilnv1.Finding, e *event) {
	f.Subject = cmp.Or(e.value("target"), clip(e.text, 80))
	switch ending := fmt.Sprintf("The step %s exited with status %d", r.step, r.status); {
	case r.status != 0 && e.text == "":
		f.Subject, f.Summary = r.step, ending+", and printed nothing."
	case r.status != 0 && e.value("status") == "":
		f.Summary = ending + ", and no rule knows why. Its last words: " + clip(e.text, maxTextBytes)
	case e.text == "":
		f.Summary = "The step failed without a word."
	default:
		f.Summary = "The build failed, and no rule knows why: " + clip(e.text, maxTextBytes)
	}
	if e.prior != "" && e.role == roleStop {
		f.LogLine = e.priorLine
		f.Summary = "The build failed, and no rule knows why. Its last words: " + clip(e.prior, maxTextBytes)
	}
	f.Remedy = "Read the log around this line. With V=1 or VERBOSE=1, make prints the command that failed."
	if name := path.Base(f.Subject); name == "test-suite.log" || name == "check-TESTS" {
		f.Kind, f.LogLine, f.Summary = finding.TestFailure, e.line, "Tests failed, and the log does not say which."
		f.Remedy = "Read test-suite.log."
	}
}

// lastOutput returns the last output before a build tool gave up, or for any other event its own text.
func (e *event) lastOutput() string {
	if e.role == roleStop && e.prior != "" {
		return e.prior
	}
	return e.text
}

// describeMangled adds the demangled name to the summary. The mangled one stays, since nm and the log show that.
func describeMangled(f *kilnv1.Finding) {
	if name := Demangled(f.Subject); name != f.Subject {
		f.Summary = strings.Replace(f.Summary, f.Subject, name+" ("+f.Subject+")", 1)
	}
}

var listedSymbol = lazyPattern(`^(\w+)\s+\S+\.(?:o|so|a)\b\S*$|^(_\w+)$`)

// describeListedSymbol names the first symbol of the table that the linkers of Solaris and old macOS print.
func describeListedSymbol(f *kilnv1.Finding, e *event) {
	if e.rule.subject != subjectListedSymbols {
		return
	}
	for _, line := range slices.Concat(e.before[:], e.after) {
		if m := listedSymbol().FindStringSubmatch(line); m != nil {
			f.Subject = m[1] + m[2]
			f.Summary += " The first is " + f.Subject + "."
			return
		}
	}
}

// describeUnmarkedWarning names the warning that follows an old gcc's notice that warnings are errors.
func describeUnmarkedWarning(f *kilnv1.Finding, e *event) {
	if e.role != roleHint {
		return
	}
	for _, line := range e.after {
		if d, ok := parseDiagnostic(line); ok && d.severity != severityNote {
			f.Summary += " The first is: " + clip(line, maxTextBytes)
			return
		}
	}
}

// describeCrashedFile adds the file that a compiler was working on when it died, which its last message seldom names.
func describeCrashedFile(f *kilnv1.Finding, c cause) {
	if c.file != "" {
		return
	}
	words := strings.FieldsFunc(strings.Join(append(slices.Clone(c.lines), c.after...), " "), func(r rune) bool { return strings.ContainsRune(" \t:'\"()", r) })
	victim := c.failure.value("target")
	for _, word := range words {
		// A compiler may name its own sources too.
		word = strings.TrimSuffix(word, ".")
		if isUnit(word) && (path.Ext(victim) != ".o" || strings.Contains(victim, stem(word))) {
			victim = word
			break
		}
	}
	if victim != "" {
		f.Summary += " It was working on " + victim + "."
		if f.Kind == finding.CompilerCrash {
			f.Subject = victim
		}
	}
}

// describeProbe adds what configure's own log says of the test that failed.
func (r reporter) describeProbe(f *kilnv1.Finding, c *cause) {
	inner := r.describe(cause{event: c.probe.cause, failure: c.probe.cause})
	log := cmp.Or(c.probeLog, autoconfLog)
	if c.probe.overrules(f.Kind) {
		f.Kind, f.Subject, f.Remedy = inner.GetKind(), inner.GetSubject(), inner.GetRemedy()
		c.namesConfigLog = c.probe.cause.rule.namesConfigLog
		if c.probeLog == "" {
			f.LogLine = inner.GetLogLine()
		}
	} else if inner.GetKind() == finding.HeaderMissing {
		f.Subject = inner.GetSubject()
	}
	f.Summary += fmt.Sprintf(" %s:%d has the reason: %s", log, inner.GetLogLine(), c.probe.cause.lines[0])
	f.Evidence = slices.DeleteFunc([]string{c.probe.title, c.probe.command, c.probe.cause.lines[0], c.failure.lines[0]},
		func(line string) bool { return line == "" })
}

// mentionConfigLog points to the file that would have told why a dependency was not accepted.
func mentionConfigLog(f *kilnv1.Finding, c cause) {
	isDependency := f.Kind == finding.DependencyMissing || f.Kind == finding.DependencyVersion
	if isDependency && !c.hasLog && c.failure.isFromAutoconf() && !c.namesConfigLog {
		f.Remedy += " If it is there already, config.log has the test that failed: run kiln explain on that."
	}
}
