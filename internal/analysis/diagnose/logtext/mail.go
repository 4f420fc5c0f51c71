package logtext

import "strings"

// afterPlace is how the words of a message may start.
var afterPlace = []string{"error: ", "fatal error: ", "warning: ", "undefined ", "multiple ", "relocation ", "skipping ", "cannot ", "Line = ", "line "}

// continuesMailLine reports whether text continues the held line, which a mail program has wrapped.
func (s *Splitter) continuesMailLine(text string) bool {
	message, next := s.held.Text, trimIndent(text)
	// A command or a report of progress must not swallow a complaint.
	if strings.Contains(message, " -o ") || strings.Contains(message, " -c ") || hasPrefix(message, "-- ", "FAILED: ", "libtool: install: ") {
		return false
	}
	if hasPrefix(message, "| ") && hasPrefix(next, "| ") { // BitBake marks each line of its own.
		return false
	}
	if strings.Contains(message, "rror: ") && indentOf(text) == s.held.Indent { // The whole log may be indented.
		text = next
	}
	return endsMidMessage(message) && continuesMessage(message, next) ||
		isPlace(message) && hasPrefix(next, afterPlace...) ||
		s.flowed && wasWrapped(message, s.last, text, minMailWidth) ||
		s.width.mail > 0 && wasWrapped(message, s.last, text, s.width.mail)
}

// continuesMessage reports whether next can be the rest of a message that ended too early.
func continuesMessage(message, next string) bool {
	if next == "" {
		return false
	}
	return message == cmakeHeading || !startsLine(next) || strings.HasSuffix(message, "libraries:") ||
		strings.HasSuffix(message, "error:") && !hasPrefix(next, "make", "gmake")
}

// isFlowed reports whether a line ends in the space by which some mail programs mark where they have broken it.
func isFlowed(text string) bool {
	return len(text) > minMailWidth/2 && text[len(text)-1] == ' ' && strings.Contains(text, ":") && !isCompleteMessage(strings.TrimRight(text, " "))
}

// wasWrapped reports whether a line may be the first part of a message that was wrapped between words.
func wasWrapped(message, last, next string, width int) bool {
	word, _, _ := strings.Cut(next, " ")
	isMessage := strings.Contains(message, ":") || strings.Contains(message, "-Fatal-")
	if word == "" || len(last)+len(" ")+len(word) <= width || word[0] == '\t' || !isMessage || isCompleteMessage(message) {
		return false
	}
	if isLetter(message[len(message)-1]) && isCapitalised(word) { // Another sentence.
		return false
	}
	// After a tool's name or a place, anything may follow.
	return !startsLine(next) || isLabel(message) && !hasPrefix(next, "make", "gmake", "collect2", "In file ")
}
