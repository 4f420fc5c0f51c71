package diagnose

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
)

// compilerState is what a compiler has said about the message that it is printing.
type compilerState struct {
	includer  string // The outermost file of an include chain.
	entry     systemEntry
	installed []string // The chain's files with a whole path.
	errorLine int64    // The log line of the error that the next notes are about, or 0.
	unit      string
	caller    frame // The project's frame that is nearest to the error.
	announced place // The position that gfortran printed ahead of its message.
	line      int64 // The log line of the last diagnostic or announcement.
	indent    int
}

func (s *scanner) scanCompiler(line logtext.Line) bool {
	c := &s.compiler
	if isExcerpt(line.Text) || isContext(line.Text) {
		return true
	}
	if file, ok := includer(line.Text); ok {
		c.includer = file
		if path.IsAbs(file) && len(c.installed) < maxIncluders {
			c.installed = append(slices.Clip(c.installed), file)
		}
		c.entry.follow(file, line.Text)
		return true
	}
	if caller, ok := parseFrame(line.Text); ok {
		c.caller = cmp.Or(c.caller, caller)
		return true
	}
	if at, ok := parseFortranPlace(line.Text); ok {
		c.announced, c.line, c.indent = at, line.Number, line.Indent
		return true
	}
	d, ok := parseDiagnostic(line.Text)
	if !ok && c.announced.file != "" && line.Number-c.line < 20 {
		d.severity, d.message = cutSeverity(line.Text)
		d.place, ok = c.announced, d.severity != severityNone
	} else if !ok && strings.HasPrefix(line.Text, "Error: ") && strings.Contains(line.Text, " at (1)") { // An excerpt may lack gfortran's place.
		d, ok = diagnostic{severity: severityError, message: line.Text[len("Error: "):]}, true
	}
	if !ok { // Older compilers quote the source with no margin.
		return line.Number == c.line+1 && line.Indent > c.indent && c.line > 0 && !isProgress(line.Text)
	}
	if before, _, _ := strings.Cut(line.Text, d.file); strings.HasSuffix(before, " ") && s.tree.exists != nil {
		d.file = s.tree.wholeName(before, d.file, s.dirs.current())
	}
	s.addDiagnostic(line, d)
	return true
}

func (s *scanner) addDiagnostic(line logtext.Line, d diagnostic) {
	unit, caller, entry, installed, errorLine := s.compiler.unit, s.compiler.caller, s.compiler.entry, s.compiler.installed, s.compiler.errorLine
	switch {
	case path.IsAbs(d.file) && path.Ext(d.file) == ".s" && strings.HasPrefix(path.Base(d.file), "cc"): // gcc's temporary file names no source.
		unit = ""
	case isUnit(d.file):
		unit = d.file
	case isSystemHeader(s.compiler.includer) && entry.logged == "": // gcc leaves out the part of a chain that it has shown before.
	case s.compiler.includer != "":
		unit = s.compiler.includer
	}
	s.compiler = compilerState{unit: unit, line: line.Number, indent: line.Indent}
	if d.severity == severityWarning && !s.configLog.active {
		s.warnings.add(d, unit, &s.dirs)
	}
	if d.severity == severityNote {
		s.events.noteCaller(d, line.Text, s.now)
		if s.compiler.errorLine = errorLine; len(s.events) > 0 && s.events[len(s.events)-1].line == errorLine {
			s.events[len(s.events)-1].noteOn(d, line.Text)
		}
	}
	if d.severity != severityError {
		return
	}
	if m := s.rules.find(d.message, line.Text, fromCompiler); m != nil {
		e := s.newEvent(m, line.Text)
		e.from, e.place, e.unit, e.message, e.caller = fromCompiler, d.place, unit, d.message, caller
		e.includers, s.compiler.errorLine = installed, e.line
		entry.blameFor(&e)
		s.record(e)
	}
}
