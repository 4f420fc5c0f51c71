package diagnose

import (
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

var scriptError = lazyPattern(`^(?:\W*(?:\[[^\]]*\] )?(?i:(?:[\w.]*error|fatal|exception)\b\W+)+|\S+:\d+: \*\*\* )(.*)`)

// rematchScriptError matches an error that a script or a Makefile printed itself against the rules for configure's errors. Vague
// rules are left out, since a script may complain about anything.
func (s *scanner) rematchScriptError(m *match) *match {
	if m.rule.kind != finding.Unknown || m.rule.role != roleHint && m.rule.role != roleVague {
		return m
	}
	parts := scriptError().FindStringSubmatch(m.text)
	if parts == nil {
		return m
	}
	// An excerpt may lack the place of an assembler's or a Fortran compiler's message.
	if better := s.rules.find(parts[1], m.text, fromCompiler); better != nil &&
		(better.rule.kind == finding.ArchSpecificCode || better.rule.kind == finding.FortranMismatch) {
		return better
	}
	line, isFromSpack := m.text, strings.HasPrefix(m.text, "==> ") && m.rule.role == roleVague
	if isFromSpack { // A recipe words its refusals as a configure does.
		line = "configure: error: " + parts[1]
	}
	better := s.rules.find(parts[1], line, fromConfigure)
	if better == nil || better.rule.role == roleVague && !isFromSpack || better.rule.kind == finding.Unknown {
		return m
	}
	return better
}
