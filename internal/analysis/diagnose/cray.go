package diagnose

import (
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
)

var (
	crayHeading    = lazyPattern(`^(?:ftn|CC|cc)-\d+ \S+: [A-Z]{4}`)
	crayDiagnostic = lazyPattern(`^\S+ \S+: ([A-Z]+)\b.*?File = ([^\s,]+), Line = (\d+)(?:, Column = \d+)?\s*(.*)`)
)

func isCrayHeading(text string) bool {
	return hasAnyPrefix(text, "ftn-", "CC-", "cc-") && crayHeading().MatchString(text)
}

// joinCrayMessage joins the heading of a Cray compiler's message with the next line, which has its text. It reports whether it
// has consumed the line.
func (s *scanner) joinCrayMessage(line logtext.Line) bool {
	if s.cray.Number > 0 {
		belongs := line.Text != "" && line.Indent > s.cray.Indent
		if belongs {
			s.cray.Text += " " + line.Text
		}
		s.endCrayMessage()
		if belongs {
			return true
		}
	}
	if isCrayHeading(line.Text) {
		s.cray = line
	}
	return s.cray.Number > 0
}

func (s *scanner) endCrayMessage() {
	if line := s.cray; line.Number > 0 {
		s.cray = logtext.Line{}
		s.scanJoined(line)
	}
}

// parseCrayDiagnostic reads "ftn-113 ftn: ERROR MAIN, File = a.f90, Line = 2, Column = 8 MESSAGE".
func parseCrayDiagnostic(text string) (diagnostic, bool) {
	m := crayDiagnostic().FindStringSubmatch(text)
	if m == nil {
		return diagnostic{}, false
	}
	d := diagnostic{place: place{file: m[2]}, severity: severityNote, message: m[4]}
	d.row, _ = leadingNumber(m[3])
	switch {
	case strings.HasPrefix(text, "ftn-855 "): // Comes first, and only says that the module has errors.
	case m[1] == "INTERNAL":
		d.severity, d.message = severityError, "internal error: "+d.message
	case m[1] == "ERROR" || m[1] == "LIMIT":
		d.severity = severityError
	case m[1] == "WARNING":
		d.severity = severityWarning
	}
	return d, true
}
