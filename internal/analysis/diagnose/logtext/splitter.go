// Package logtext turns the bytes of a log into the lines that the tools wrote, without what
// terminals, CI services and package managers have added.
package logtext

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// Only the start and the end of a very long line are kept, since a message has its position first and its flag last.
const (
	headBytes = 6 << 10
	tailBytes = 2 << 10
)

// Line is one line of a tool's output.
type Line struct {
	Number int64  // From 1. A wrapped line has the number of its first part.
	Text   string // Valid UTF-8, without control codes or surrounding space.
	Indent int    // Comparable only with that of nearby lines.
}

// wrapper says what may have wrapped a line.
type wrapper int

const (
	unwrapped wrapper = iota
	byTerminal
	bySpack
	byCompiler // NVHPC's compilers continue a line at a fixed indentation.
	byMail     // Between words.
)

const compilerIndent = 10

// Splitter cuts a stream into lines, in bounded memory. The zero value is ready.
type Splitter struct {
	width   widths
	partial []byte
	count   int64
	held    Line // A line that the next may continue, if its Number is not 0.
	wrap    wrapper
	last    string // The latest part of the held line.
	flowed  bool   // The held line ended in a space.
	margin  int    // The least column of Spack's text.

	lastWidth  int // The width of the latest line.
	spackWidth int // The width of the widest line that Spack has wrapped.
}

// Write calls emit for each line that p completes.
func (s *Splitter) Write(p []byte, emit func(Line)) {
	for {
		end := bytes.IndexByte(p, '\n')
		if end < 0 {
			s.keep(p)
			return
		}
		line := p[:end]
		if len(s.partial) > 0 || len(line) > headBytes {
			s.keep(line)
			line = s.partial
		}
		s.finish(line, emit)
		p = p[end+1:]
	}
}

// Peek calls emit for the lines that would remain if the log ended here. It does not change the Splitter.
func (s *Splitter) Peek(emit func(Line)) {
	rest := *s
	if len(rest.partial) > 0 {
		rest.finish(rest.partial, emit)
	}
	rest.release(emit)
}

func (s *Splitter) keep(p []byte) {
	room := min(len(p), max(0, headBytes-len(s.partial)))
	s.partial = append(s.partial, p[:room]...)
	s.partial = append(s.partial, p[max(room, len(p)-tailBytes):]...)
	if excess := len(s.partial) - headBytes - tailBytes; excess > 0 {
		s.partial = slices.Delete(s.partial, headBytes, headBytes+excess)
	}
}

func (s *Splitter) finish(line []byte, emit func(Line)) {
	shown := plain(line)
	s.partial = s.partial[:0]
	s.count++
	text := trimPrefixes(shown)
	if rest, ok := s.continuation(shown, text); ok {
		if s.wrap == byMail && !strings.Contains(s.held.Text, " ") { // The words matter more than the place.
			s.held.Number = s.count
		}
		s.held.Text += rest
	} else {
		s.release(emit)
		s.hold(text)
	}
	s.lastWidth = len(text)
	switch {
	case s.width.terminal > 0 && utf8.RuneCountInString(shown) == s.width.terminal:
		s.wrap = byTerminal
	case s.margin > 0:
		s.wrap = bySpack
	case strings.HasPrefix(s.held.Text, `"`) && strings.Contains(s.held.Text, `", line `):
		s.wrap, s.last, s.flowed = byCompiler, text, false
	case s.width.mail > 0 || s.width.isShort && isFlowed(s.held.Text) || isPlace(s.held.Text) || endsMidMessage(s.held.Text):
		s.flowed = s.width.isShort && isFlowed(s.held.Text)
		s.held.Text, s.last, s.wrap = strings.TrimRight(s.held.Text, " "), strings.TrimRight(text, " "), byMail
	default:
		s.release(emit)
	}
}

func (s *Splitter) hold(text string) {
	if s.margin > 0 && isNumber(text) { // An empty line of Spack's, without its trailing spaces.
		s.held = Line{Number: s.count}
		return
	}
	text, s.margin = trimSpackNumber(text)
	body := trimIndent(text)
	s.held = Line{Number: s.count, Text: body, Indent: s.margin + len(text) - len(body)}
}

func (s *Splitter) continuation(shown, text string) (string, bool) {
	if s.wrap == unwrapped || len(s.held.Text) > headBytes {
		return "", false
	}
	if s.margin > 0 && strings.HasPrefix(text, "\t") { // An editor has made a tab of the margin.
		text = "        " + text[1:]
	}
	indent := indentOf(text)
	switch {
	case s.wrap == bySpack || s.margin > 0 && indent >= s.margin: // Spack wraps at the terminal's width too.
		if indent < s.margin {
			return "", false
		}
		rest := text[min(s.held.Indent, indent):]
		if s.lostSpace() && !strings.HasPrefix(rest, " ") {
			rest = " " + rest
		}
		return rest, true
	case s.margin > 0 && hasSpackNumber(text):
		return "", false
	case s.wrap == byCompiler && indent == s.held.Indent+compilerIndent:
		return " " + text[indent:], true
	case s.wrap == byCompiler || s.wrap == byMail:
		return " " + text[indent:], s.continuesMailLine(text)
	default:
		return shown, true
	}
}

// lostSpace reports whether Spack has broken the held line at a space, which was trimmed since.
func (s *Splitter) lostSpace() bool {
	isShort := s.lastWidth == s.spackWidth-1
	if s.spackWidth == 0 { // The first such line can only be judged by its words.
		isShort = strings.HasSuffix(s.held.Text, "No such") || strings.HasSuffix(s.held.Text, "undefined reference")
	}
	s.spackWidth = max(s.spackWidth, s.lastWidth)
	return isShort
}

func (s *Splitter) release(emit func(Line)) {
	if s.held.Number > 0 {
		s.held.Text = strings.TrimSpace(s.held.Text)
		emit(s.held)
		s.held, s.wrap = Line{}, unwrapped
	}
}

func indentOf(text string) int { return len(text) - len(trimIndent(text)) }

func trimIndent(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}
