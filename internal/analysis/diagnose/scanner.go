package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
)

// scanner turns the lines of one step into events.
type scanner struct {
	rules      *Rules
	matchCache *matchCache // Shared with clones, since it changes no result.
	name       string      // The step's name. It is empty in a log that kiln did not write.
	inAutogen  bool        // The build files are being generated.
	isQuote    bool        // The lines are from within another message.
	tree       tree        // Unset in a log that kiln did not write.

	now      moment
	prompted moment // Where a user began to type commands that only inspect things, or zero.
	events   events
	errors   int

	recent      [3]logtext.Line // The last lines with text, latest first.
	recentKnown bool            // The latest line announced work, or belonged to a compiler's message.
	check       string          // The last test of configure, if it said no.
	checkLine   int64           // The line of configure's last test, whatever its result.

	compiler  compilerState
	cray      logtext.Line // The heading of a Cray message whose text is on the next line.
	dirs      directories
	configure configureMessage
	warned    configureWarnings
	configLog configLog
	warnings  warnings
	tests     testCount
	retry     retry
	empty     emptyDirs
	traceback traceback
	// hasIgnored is true once make has ignored an error.
	hasIgnored bool
}

func newScanner(rules *Rules) *scanner {
	return &scanner{rules: rules, matchCache: newMatchCache(rules)}
}

// clone returns a scanner that can read on without changing s. Slices inside events are never written in place.
func (s *scanner) clone() *scanner {
	c := *s
	c.events = slices.Clone(s.events)
	c.dirs.open = slices.Clone(s.dirs.open)
	c.configure.body = slices.Clone(s.configure.body)
	c.warnings = s.warnings.clone()
	return &c
}

func (s *scanner) scan(line logtext.Line) {
	if strings.HasPrefix(line.Text, "kiln: ") {
		return
	}
	if line.Indent == 0 && !s.configLog.active && strings.HasPrefix(line.Text, "| ") { // BitBake's prefix.
		line.Text = strings.TrimSpace(line.Text[2:])
	}
	if !s.continueConfigureMessage(line) && !s.joinCrayMessage(line) && line.Text != "" {
		s.scanJoined(line)
	}
}

func (s *scanner) scanJoined(line logtext.Line) {
	s.now.line = line.Number
	s.follow(line)
	known := s.traceback.read(line) || s.scanConfigLog(line) || s.scanCompiler(line) || s.scanProgress(&line)
	if !known && s.startConfigureMessage(line) {
		return
	}
	if !known {
		s.tests.read(line.Text)
		s.empty.read(line.Text)
		s.keepConfigureWarning(line)
		if m := s.matchCache.find(line.Text); m != nil {
			e := s.newEvent(s.rematchScriptError(m), line.Text)
			e.role = m.rule.role
			s.record(e)
		}
	}
	s.recent[2], s.recent[1], s.recent[0], s.recentKnown = s.recent[1], s.recent[0], line, known
}

// follow attaches a line to the latest event, if it comes shortly after it.
func (s *scanner) follow(line logtext.Line) {
	if n := len(s.events); n > 0 {
		if e := &s.events[n-1]; line.Number-e.line <= linesAfter && e.progress == s.now.progress {
			e.after = append(slices.Clip(e.after), line.Text)
		}
	}
}

// scanProgress cuts the "checking ... " off a line of configure, since a tool's complaint may follow it.
func (s *scanner) scanProgress(line *logtext.Line) bool {
	if strings.HasPrefix(line.Text, "checking ") {
		s.now.progress++
		s.inAutogen, s.prompted, s.checkLine, s.warned = false, moment{}, line.Number, nil
		_, result, _ := strings.Cut(line.Text, "... ")
		s.check = ""
		if isFailedCheck(line.Text, result) {
			s.check = line.Text
		}
		if !strings.Contains(result, " ") {
			return true
		}
		line.Text = result
		return false
	}
	if s.dirs.read(*line, s.events) {
		return true
	}
	if !isProgress(line.Text) {
		return false
	}
	s.notePrompt(line.Text)
	s.noteCMakeCheck(line.Text)
	s.now.progress++
	s.compiler.unit = ""
	s.dirs.readCommand(line.Text)
	if s.hasIgnored {
		s.events.makeGood(line.Text)
	}
	s.retry.noteWork(line.Text, s.now, s.events)
	if s.name == "" && isTyped(line.Text) {
		s.inAutogen = runsAutogen(line.Text, s.inAutogen)
	}
	return true
}

func (s *scanner) newEvent(m *match, logged string) event {
	e := event{
		match: m, moment: s.now, last: s.now, role: m.rule.role, message: m.text, lines: []string{logged},
		check: s.check, inCheck: s.checkLine == s.now.line, inAutogen: s.inAutogen, dirs: s.dirs.current(),
	}
	if !s.recentKnown {
		e.prior, e.priorLine = s.recent[0].Text, s.recent[0].Number
	}
	e.file = m.value("file")
	e.row, _ = leadingNumber(m.value("line"))
	e.place = cmp.Or(e.place, s.traceback.own)
	for i, line := range s.recent {
		e.before[len(s.recent)-1-i] = line.Text
	}
	return e
}

func (s *scanner) record(e event) {
	if e.from == fromConfigure && e.role == roleError {
		e.role = roleFatal
	}
	switch e.role {
	case roleNoise:
	case roleResume:
		s.events.resume(e.rule)
		s.configLog.probes[0].cause = nil
	case roleIgnored:
		level, _ := makeLevel(e.text)
		s.events.noteUnbuiltTarget(e.value("target"))
		s.events.ignore(s.now, level, s.retry.asProduct(e.value("target"), s.now))
		s.hasIgnored = true
	default:
		if !s.configLog.take(&e) {
			s.events.add(e)
			s.retry.noteFailure(&e, s.events)
			s.errors++
		}
	}
}
