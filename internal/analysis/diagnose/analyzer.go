// Package diagnose names the root cause in a build log.
//
// Parsers turn lines into messages; rules, which are data, turn messages into events; and a
// ranking tells the events that stopped the build from the harmless ones and from their consequences.
package diagnose

import (
	"cmp"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Options say what is known about a build besides its log.
type Options struct {
	// Rules are the built-in ones if nil.
	Rules *Rules
	// Source is the top of the source tree as the log names it. If empty, it is inferred.
	Source string
	// Arch is the architecture of the node, if known.
	Arch string
	// Exists, if set, reports whether the source tree has a file. It picks among the directories of a parallel make.
	Exists func(treePath string) bool
	// ConfigLogs are files that Explain consults if configure has failed, and they end with the same error.
	ConfigLogs []string
}

// Outcome is what the caller knows about how the build ended.
type Outcome int

// The outcomes.
const (
	Undecided Outcome = iota // The log itself decides.
	Passed                   // No finding is an error.
	Failed                   // At least one is.
)

// Analyzer reads one log as it is written, in bounded memory. It is not safe for concurrent use.
type Analyzer struct {
	options Options
	lines   logtext.Splitter
	step    *scanner
	// errors counts the errors of the earlier steps.
	errors     int
	configLogs []configFailure
	status     int
}

// New returns an Analyzer at the start of a log.
func New(options Options) *Analyzer {
	if options.Rules == nil {
		options.Rules = Builtin()
	}
	return &Analyzer{options: options, step: newScanner(options.Rules)}
}

// Write reads the next bytes of the log, which may end in the middle of a line. It never fails.
func (a *Analyzer) Write(p []byte) (int, error) {
	a.lines.Write(p, a.step.scan)
	return len(p), nil
}

// StartStep says that a step starts in dir. The earlier steps passed, so their errors are forgotten.
func (a *Analyzer) StartStep(name, dir string) {
	a.errors += a.step.errors
	a.configLogs, a.status = nil, 0
	top := cmp.Or(a.step.dirs.top, dir)
	a.step = newScanner(a.options.Rules)
	a.step.tree = tree{top: a.options.Source, exists: a.options.Exists}
	a.step.name, a.step.inAutogen, a.step.dirs = name, name == "autogen", directories{start: dir, top: top}
}

// Errors returns a count that grows whenever a line is read that may change the findings.
func (a *Analyzer) Errors() int { return a.errors + a.step.errors }

// NoteExit tells the exit status of the current step.
func (a *Analyzer) NoteExit(status int) { a.status = status }

// Findings returns what is wrong so far, root cause first. It does not affect later results.
func (a *Analyzer) Findings(outcome Outcome) (findings []*kilnv1.Finding) {
	for _, c := range a.Causes(outcome) {
		findings = append(findings, c.Finding)
	}
	return findings
}

// Causes is like Findings, and tells more of each.
func (a *Analyzer) Causes(outcome Outcome) []Cause {
	if outcome == Passed {
		return nil
	}
	s := a.snapshot()
	causes := rank(s, outcome)
	causes = refineByConfigLog(causes, s.configLog.failure, a.configLogs)
	return a.reporter(s).findings(causes)
}

// Warnings returns the distinct compiler warnings of the current step, in the order of the log.
func (a *Analyzer) Warnings() []Warning {
	s := a.snapshot()
	return s.warnings.list(a.reporter(s).tree)
}

// TestsRun returns how many tests the current step ran, if a summary tells.
func (a *Analyzer) TestsRun() (count int, known bool) {
	tests := a.snapshot().tests
	return tests.count, tests.known
}

// snapshot returns the scanner as it would be if the log ended here.
func (a *Analyzer) snapshot() *scanner {
	s := a.step.clone()
	a.lines.Peek(s.scan)
	s.endCrayMessage()
	s.endConfigureMessage()
	return s
}

func (a *Analyzer) reporter(s *scanner) reporter {
	top := cmp.Or(a.options.Source, s.dirs.top)
	return reporter{tree: tree{top: top, exists: a.options.Exists}, arch: a.options.Arch, empty: s.empty, step: s.name, status: a.status}
}
