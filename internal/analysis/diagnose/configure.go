package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
	"github.com/kiln/kiln/internal/analysis/finding"
)

var (
	autoconfError = lazyPattern(`(?:^|[\s/.])configure(?::\d+)?: error: ?(.*)`)
	goesOnWithout = lazyPattern(`(?i)will not be|disabl|skipping|without`)
	mesonError    = lazyPattern(`(?:^|\s)(\S*meson(?:\.build|_options\.txt|\.options)):(\d+):\d+: ERROR: (.*)`)
	mesonHeading  = lazyPattern(`^Meson encountered an error in file (\S+), line (\d+)`)
	cmakeHeading  = lazyPattern(`CMake (?:Error|Warning|Deprecation \w+)(?: \(dev\))?(?: (?:at|in) (?:[A-Z]:)?(\S+?)(?::(\d+))?(?: \(\w+\))?)?:\s*(.*)`)
)

const (
	maxCMakeLines    = 80
	maxAutoconfLines = 6
	maxWarningGap    = 3 // A warning may take several lines.
	petscHeading     = "UNABLE to CONFIGURE with GIVEN OPTIONS"
)

// configureMessage is a message of configure, CMake or Meson, which may take several lines.
type configureMessage struct {
	heading logtext.Line
	place   place
	body    []logtext.Line // Starts with the rest of the heading, if there is any.
	room    int            // How many more lines the message may take.
	blanks  int
	isCMake bool
	isPETSc bool
	quotes  bool // The output of a test build follows.
	// isComplete is set if the first line reads as a whole message; indented lines may still add to it.
	isComplete bool
	// harmless is set for CMake's warnings, which may quote any error.
	harmless bool
}

func parseConfigureMessage(line logtext.Line) (c configureMessage, ok bool) {
	text, rest := line.Text, ""
	if m := matchIfHas(text, "configure", autoconfError); m != nil {
		rest, c.room = m[1], maxAutoconfLines
		c.isComplete = len(rest) >= 4 && !strings.HasSuffix(rest, ":") && !strings.HasPrefix(rest, "***")
		if hasAnyPrefix(rest, "in `", "in '") { // Only says where; the next line says what.
			c.harmless, c.room = true, 0
		}
	} else if m := matchIfHas(text, "meson", mesonError); m != nil {
		c.place.file, rest = m[1], m[3]
		c.place.row, _ = leadingNumber(m[2])
	} else if m := matchIfHas(text, "Meson ", mesonHeading); m != nil { // Before version 0.45.
		c.place.file, c.room = m[1], 1
		c.place.row, _ = leadingNumber(m[2])
	} else if m := matchIfHas(text, "CMake ", cmakeHeading); m != nil {
		c.place.file, rest = m[1], m[3]
		c.place.row, _ = leadingNumber(m[2])
		c.isCMake, c.room, c.harmless = true, maxCMakeLines, !strings.Contains(text, "CMake Error")
	} else if strings.Contains(text, petscHeading) {
		c.isPETSc, c.room = true, maxAutoconfLines
	} else {
		return c, false
	}
	c.heading = line
	if rest != "" {
		c.body = []logtext.Line{{Number: line.Number, Text: rest}}
	}
	return c, true
}

func (s *scanner) startConfigureMessage(line logtext.Line) bool {
	if !strings.Contains(line.Text, "CMake ") && !strings.Contains(line.Text, ": error:") && !strings.Contains(line.Text, ": ERROR: ") &&
		!hasAnyPrefix(line.Text, petscHeading, "Meson encountered ") {
		return false
	}
	c, ok := parseConfigureMessage(line)
	if ok {
		s.configure = c
		s.errors++
	}
	return ok
}

// continueConfigureMessage reports whether a line belongs to the message that is being read. If it does not, the message ends.
func (s *scanner) continueConfigureMessage(line logtext.Line) bool {
	c := &s.configure
	switch {
	case c.heading.Number == 0:
		return false
	case c.room == 0 || c.endsAt(line):
		s.endConfigureMessage()
		return false
	case line.Text == "":
		c.blanks++
	case c.isPETSc && strings.HasPrefix(line.Text, "-----"):
		c.blanks = 0
	default:
		c.body, c.room, c.blanks = append(c.body, line), c.room-1, 0
		c.quotes = c.quotes || c.isCMake && strings.HasSuffix(line.Text, "following output:")
	}
	return true
}

// endsAt reports whether a line is past the end of the message. Indentation alone cannot tell, since a pasted log may have lost
// it.
func (c *configureMessage) endsAt(line logtext.Line) bool {
	if line.Text == "" || c.isCMake && line.Indent > c.heading.Indent {
		return false
	}
	if c.isComplete && line.Indent <= c.heading.Indent || c.isPETSc && strings.HasPrefix(line.Text, "*****") {
		return true
	}
	indented := len(c.body) > 0 && c.body[0].Indent > c.heading.Indent
	_, isMake := makeLevel(line.Text)
	return c.isCMake && indented || !c.quotes && (c.blanks > 1 || isMake || isProgress(line.Text)) ||
		hasAnyPrefix(line.Text, "-- ", "CMake ", "Call Stack", "configure:", "checking ", "See ", "Consider adjusting", "## ")
}

func (s *scanner) endConfigureMessage() {
	c := s.configure
	s.configure = (configureMessage{})
	if c.heading.Number == 0 || c.harmless {
		return
	}
	m, body := s.readConfigureMessage(c)
	if m == nil {
		return
	}
	if quoted := s.quotedCause(c, m); quoted != nil {
		s.record(*quoted)
		return
	}
	e := s.newEvent(m, c.heading.Text)
	e.from, e.place, e.line = fromConfigure, c.place, c.heading.Number
	if len(body) > 0 {
		_, offset := m.group("subject")
		at := lineAt(body, offset)
		isBanner := c.isCMake || c.isPETSc // Their headings say nothing of the cause.
		if isBanner && m.rule.role != roleVague {
			e.line = body[at].Number
		} else if isBanner || body[at].Number < e.line { // A guess among the words, or a reason in the warnings.
			e.line = body[0].Number
		}
		for _, line := range body[max(0, at-2):min(len(body), at+4)] {
			if line.Number != c.heading.Number {
				e.lines = append(e.lines, clip(line.Text, maxEvidenceBytes))
			}
		}
	}
	s.record(s.blameMesonDependency(e))
}

// readConfigureMessage matches the rules against the message's first line, and against more lines only if that names no cause.
// It also returns the lines that it used.
func (s *scanner) readConfigureMessage(c configureMessage) (*match, []logtext.Line) {
	readings := [][]logtext.Line{c.body}
	if c.isComplete {
		readings = [][]logtext.Line{c.body[:1], c.body, slices.Concat(s.warned.before(c.heading), c.body[:1])}
	}
	var first *match
	for _, lines := range readings {
		texts := make([]string, len(lines))
		for i, line := range lines {
			texts[i] = clip(line.Text, maxEvidenceBytes)
		}
		text := strings.Join(texts, " ")
		m := s.rules.find(text, c.heading.Text+" "+text, fromConfigure)
		if m == nil || m.rule.kind != finding.Unknown || m.rule.role != roleVague {
			return m, lines
		}
		first = cmp.Or(first, m)
	}
	return first, readings[0]
}

// configureWarnings is the latest run of warnings. Some projects give their reason in these, and then only stop.
type configureWarnings []logtext.Line

func (s *scanner) keepConfigureWarning(line logtext.Line) {
	if text, ok := strings.CutPrefix(line.Text, "configure: WARNING: "); ok && !goesOnWithout().MatchString(text) {
		run := s.warned.before(line)
		line.Text = text
		s.warned = slices.Concat(run[max(0, len(run)-2*maxAutoconfLines):], []logtext.Line{line})
	} else if !ok && strings.HasPrefix(text, "configure: ") {
		s.warned = nil
	}
}

// before returns the run if it ends just before a line.
func (w configureWarnings) before(line logtext.Line) []logtext.Line {
	if len(w) == 0 || line.Number-w[len(w)-1].Number > maxWarningGap {
		return nil
	}
	return w
}

// lineAt returns which of the lines holds an offset into their joined form.
func lineAt(lines []logtext.Line, offset int) int {
	for i, line := range lines {
		offset -= len(clip(line.Text, maxEvidenceBytes)) + 1
		if offset < 0 {
			return i
		}
	}
	return len(lines) - 1
}
