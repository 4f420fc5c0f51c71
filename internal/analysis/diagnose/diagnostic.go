package diagnose

import (
	"path"
	"strings"
)

type severity int

const (
	severityNone severity = iota
	severityNote
	severityWarning
	severityError
)

// place is a position in a source file, named as the tool names it.
type place struct {
	file string
	row  int
}

// diagnostic is a compiler's message about a place.
type diagnostic struct {
	place
	severity severity
	message  string
}

var severityWords = []struct {
	word     string
	severity severity
}{
	{"warning", severityWarning}, {"note", severityNote}, {"remark", severityNote},
	{"error", severityError}, {"fatal error", severityError}, {"catastrophic error", severityError},
	{"internal compiler error", severityError}, {"internal error", severityError}, {"sorry, unimplemented", severityError},
	{"Error", severityError}, {"Fatal Error", severityError}, {"Fatal error", severityError}, {"Warning", severityWarning},
	{"#error", severityError},
	{"错误", severityError}, {"致命错误", severityError}, {"エラー", severityError}, {"致命的エラー", severityError},
	{"ошибка", severityError}, {"фатальная ошибка", severityError}, {"error fatal", severityError}, {"errore", severityError},
	{"errore fatale", severityError}, {"erro", severityError}, {"erro fatal", severityError},
	{"Fehler", severityError}, {"schwerwiegender Fehler", severityError}, {"erreur", severityError}, {"erreur fatale", severityError},
}

// parseDiagnostic reads "PLACE: SEVERITY: MESSAGE" in the forms of gcc, clang, as, nvcc, Intel, NVHPC, XL and Cray.
// Warnings fill much of a log, so the common forms are read without regular expressions.
func parseDiagnostic(text string) (diagnostic, bool) {
	if isCrayHeading(text) {
		return parseCrayDiagnostic(text)
	}
	for end, tries := 0, 0; tries < 3; tries++ {
		n := indexOfColon(text[end:])
		if n < 0 {
			break
		}
		head := text[end : end+n]
		end += n + len(": ")
		if level, message := cutSeverity(text[end:]); level != severityNone {
			at, ok := parsePlace(head)
			isGold := hasAnyPrefix(message, "undefined reference", "relocation ")
			return diagnostic{at, level, message}, ok && isSource(at.file) && !isGold
		}
	}
	return parseVendorDiagnostic(text)
}

// indexOfColon finds ": ", on short lines in half the time of strings.Index.
func indexOfColon(text string) int {
	for at := 0; ; at++ {
		n := strings.IndexByte(text[at:], ':')
		at += n
		if n < 0 || at+1 == len(text) {
			return -1
		}
		if text[at+1] == ' ' {
			return at
		}
	}
}

// cutSeverity also takes "error #20:" and XL's "1506-045 (S)" and "1540-0274 (S)".
func cutSeverity(text string) (severity, string) {
	if len(text) > 14 && text[4] == '-' && text[0] == '1' {
		if _, rest, _ := strings.Cut(text[:12], " ("); rest != "" {
			at := 12 - len(rest)
			return letterSeverity(text[at]), strings.TrimSpace(text[at+2:])
		}
	}
	if text == "" {
		return severityNone, ""
	}
	for i := range severityWords {
		s := &severityWords[i]
		if s.word[0] != text[0] || !strings.HasPrefix(text, s.word) || !hasAnyPrefix(text[len(s.word):], ":", " #", " :") {
			continue
		}
		if strings.HasPrefix(s.word, "internal") {
			return s.severity, text
		}
		number, message, _ := strings.Cut(text[len(s.word):], ":")
		if strings.HasSuffix(number, "-D") { // The number goes where gcc puts its flag. "-D" marks a message that may be only a warning.
			message += " [" + number[1:] + "]"
		}
		return s.severity, strings.TrimSpace(message)
	}
	return severityNone, ""
}

func letterSeverity(letter byte) severity {
	switch letter {
	case 'S', 'U', 'F':
		return severityError
	case 'W', 'E': // XL recovers from an (E).
		return severityWarning
	}
	return severityNote
}

// pipedAssembly is what the assembler calls the code that a compiler pipes to it.
const pipedAssembly = "{standard input}"

// parsePlace reads a.c:1:2, a.c:1, a.c(1), a.c(1,2) and `"a.c", line 1.2`.
func parsePlace(text string) (place, bool) {
	var file, position string
	word := text[strings.LastIndexByte(text, ' ')+1:] // Another job's output, or a prefix, may come first.
	switch {
	case word != text && strings.Contains(text, `", line `):
		file, position, _ = strings.Cut(text, `", line `)
		file = file[strings.LastIndexByte(file, '"')+1:]
	case strings.HasPrefix(word, "input}:"):
		file, position = pipedAssembly, word[len("input}:"):]
	case strings.HasSuffix(word, ")"):
		file, position, _ = strings.Cut(word, "(")
	case strings.IndexByte(word, ':') < 0:
		return place{file: word}, word == "<command-line>" || isUnit(word)
	default:
		if len(word) > 2 && word[1:3] == ":/" { // A drive's letter.
			word = word[2:]
		}
		file, position, _ = strings.Cut(word, ":")
	}
	line, ok := leadingNumber(position)
	return place{file, line}, ok && file != ""
}

// isSource excludes the inputs of build tools, whose messages look like a compiler's.
func isSource(file string) bool {
	switch path.Ext(file) {
	case ".ac", ".am", ".m4", ".mk", ".build", ".py", ".rst", ".md", ".texi", ".dox", ".txt", ".po", ".el":
		return false
	}
	name := file[strings.LastIndexByte(file, '/')+1:]
	return !hasAnyPrefix(name, "configure", "Makefile") && name != "m4" || isUnit(name)
}

// parseFortranPlace reads the line by which gfortran announces a message: "a.f90:12:3:".
func parseFortranPlace(text string) (place, bool) {
	if rest, ok := strings.CutPrefix(text, "In file "); ok { // Before version 4.2.
		return parsePlace(rest)
	}
	if !strings.HasSuffix(text, ":") || strings.Contains(text, " ") {
		return place{}, false
	}
	return parsePlace(text)
}

// isExcerpt recognises the source that a compiler quotes, which may hold any words.
func isExcerpt(text string) bool {
	n := 0
	for n < len(text) && ('0' <= text[n] && text[n] <= '9' || text[n] == '+') {
		n++
	}
	return hasAnyPrefix(text[n:], " |") || hasAnyPrefix(text, "|", "^")
}

// isContext recognises "a.c: In function 'f':".
func isContext(text string) bool {
	return strings.HasSuffix(text, "':") && strings.Contains(text, ": In ")
}

// includer returns the file in a line of an "In file included from" chain.
func includer(text string) (string, bool) {
	rest, ok := strings.CutPrefix(text, "from ")
	if !ok {
		rest, ok = strings.CutPrefix(text, "In file included from ")
	}
	if !ok {
		return "", false
	}
	file, _, ok := strings.Cut(rest, ":")
	return file, ok && !strings.Contains(file, " ")
}

// isUnit reports whether a file is compiled by itself, as opposed to included.
func isUnit(file string) bool {
	switch strings.ToLower(path.Ext(file)) {
	case ".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08", ".s", ".m":
		return true
	}
	return false
}
