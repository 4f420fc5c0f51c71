package diagnose

import (
	"slices"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
	"github.com/kiln/kiln/internal/analysis/finding"
)

// quotedCause returns the root cause in the output of a test build that a message of CMake quotes, or nil.
func (s *scanner) quotedCause(c configureMessage, said *match) *event {
	if !c.isCMake || s.isQuote || len(c.body) < 3 || said.rule.kind != finding.CompilerUnusable && said.rule.role != roleVague {
		return nil
	}
	inner := &scanner{rules: s.rules, matchCache: s.matchCache, isQuote: true}
	inner.warnings.off = true
	for _, line := range c.body {
		inner.scan(line)
	}
	inner.scan(logtext.Line{})
	causes := rank(inner, Undecided)
	if len(causes) == 0 || slices.Contains([]string{finding.Unknown, finding.CompileError, finding.MakeRuleMissing}, causes[0].rule.kind) ||
		said.rule.kind != finding.CompilerUnusable && causes[0].role != roleError {
		return nil
	}
	e := *causes[0].event
	e.moment, e.last = moment{e.line, s.now.progress}, s.now
	e.role, e.from, e.place, e.unit = roleFatal, fromConfigure, c.place, ""
	return &e
}
