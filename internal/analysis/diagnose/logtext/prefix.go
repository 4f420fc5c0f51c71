package logtext

import "strings"

// labels are what wrappers put before every line that they pass on, by their first byte.
var labels = [256][]string{
	'#': {"##[error]", "##[warning]"},
	':': {"::error::", ":info:build ", ":info:configure "},
	'>': {"> "},
	'D': {"DEBUG: "},
	'I': {"INFO: ", "INFO "},
	'[': {"[DEBUG] ", "[INFO] ", "[WARNING] "},
	'c': {"cargo:warning="},
	'n': {"npm ERR! ", "npm error "},
	'r': {"remote: "},
	's': {"stderr: ", "stdout: "},
}

// nixQuote stands before the last lines of a failed Nix build.
const nixQuote = "       > "

// mockLabel, with a line number, stands before the output of a command in mock's root.log.
const mockLabel = "DEBUG util.py:"

// trimPrefixes removes timestamps and labels. No regular expression is used, since every line comes here.
func trimPrefixes(text string) string {
	for range 4 {
		n := prefixLength(text)
		if n == 0 {
			break
		}
		text = text[n:]
	}
	return text
}

func prefixLength(text string) int {
	if text == "" {
		return 0
	}
	switch first := text[0]; {
	case isDigit(first):
		return clockLength(text)
	case first == '[' && bracketLength(text) > 0:
		return bracketLength(text)
	case first == '#' && len(text) > 1 && isDigit(text[1]): // A step of a container build.
		return withSpace(text, 1+digits(text[1:]))
	case first == '>' && strings.HasPrefix(text, ">>"):
		return quoteLength(text)
	case first == ' ' && strings.HasPrefix(text, nixQuote):
		return len(nixQuote)
	case first == 'D' && strings.HasPrefix(text, mockLabel):
		return withSpace(text, len(mockLabel)+digits(text[len(mockLabel):])+len(":"))
	case first == ' ' || first == '\t':
		return antLength(text)
	}
	for _, label := range labels[text[0]] {
		if strings.HasPrefix(text, label) {
			return len(label)
		}
	}
	if n := nixLength(text); n > 0 {
		return n
	}
	return jobColumnsLength(text)
}

// quoteLength measures the ">>" of a mail that was quoted twice, but not Spack's before a number, nor lld's ">>>".
func quoteLength(text string) int {
	rest := strings.TrimLeft(text, ">")
	if digits(trimIndent(rest)) > 0 || hasPrefix(text, ">>> referenced ", ">>> defined ", ">>> did you ", ">>> the vtable ", ">>>      ") {
		return 0
	}
	return withSpace(text, len(text)-len(rest))
}

// antLength measures the "     [exec]" before the output of one of Ant's tasks.
func antLength(text string) int {
	body := trimIndent(text)
	if body == "" || body[0] != '[' {
		return 0
	}
	for _, task := range []string{"[exec]", "[apply]", "[cc]", "[make]"} {
		if strings.HasPrefix(body, task) {
			return withSpace(text, len(text)-len(body)+len(task))
		}
	}
	return 0
}

// nixLength measures the "zlib-1.3>" by which Nix tells the lines of its builds apart.
func nixLength(text string) int {
	end := strings.IndexByte(text[:min(len(text), 64)], '>')
	if end < 2 || !isLetter(text[0]) {
		return 0
	}
	for _, c := range []byte(text[:end]) {
		if !isLetter(c) && !isDigit(c) && strings.IndexByte("-+._", c) < 0 {
			return 0
		}
	}
	return withSpace(text, end+1)
}

// clockLength measures a date, a time, seconds with a fraction, or the "12:" of a verbose CTest.
func clockLength(text string) int {
	n := 0
	for n < len(text) && ('+' <= text[n] && text[n] <= ':' && text[n] != '/' || text[n] == 'T' || text[n] == 'Z') {
		n++
	}
	if n == digits(text) {
		return 0
	}
	return withSpace(text, n)
}

// bracketLength measures "[  31s]", "[12:00:01]", "[zlib-1.3]" and the like, but not the "[ 31%]" or "[3/9]" of a build tool.
func bracketLength(text string) int {
	end := strings.IndexByte(text[:min(len(text), 40)], ']')
	if end < 2 {
		return 0
	}
	inside := trimIndent(text[1:end])
	isTime := digits(inside) > 0 && strings.ContainsAny(inside, ":.s")
	isPackage := 'a' <= text[1] && text[1] <= 'z' && !strings.ContainsAny(inside, " @/")
	if !isTime && !isPackage {
		return 0
	}
	return withSpace(text, end+1)
}

// jobColumnsLength measures the "job<TAB>step<TAB>" before the time in a downloaded GitHub log.
func jobColumnsLength(text string) int {
	tab := strings.IndexByte(text, '\t')
	if tab < 0 {
		return 0
	}
	_, rest, _ := strings.Cut(text[tab+1:], "\t")
	if clockLength(rest) < len("2006-01-02T15:04:05Z") {
		return 0
	}
	return len(text) - len(rest)
}

// trimSpackNumber removes the "  >> 58    " of Spack's excerpts, and returns the least column of the text after it.
func trimSpackNumber(text string) (rest string, margin int) {
	const gap = "    "
	rest, marked := strings.CutPrefix(trimIndent(text), ">> ")
	n := digits(rest)
	if n == 0 || n > 7 {
		return text, 0
	}
	rest = rest[n:]
	spaced := strings.HasPrefix(rest, gap)
	if !marked && (!spaced || text[0] != ' ' && trimIndent(rest) == "") {
		return text, 0
	}
	rest = strings.TrimPrefix(rest, gap)
	return rest, len(text) - len(rest)
}

func hasSpackNumber(text string) bool {
	_, margin := trimSpackNumber(text)
	return margin > 0 || isNumber(text)
}

// withSpace returns the length of a word of n bytes and its space, or 0 if the word goes on.
func withSpace(text string, n int) int {
	switch {
	case n >= len(text):
		return len(text)
	case text[n] == ' ' || text[n] == '\t':
		return n + 1
	}
	return 0
}

func digits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isNumber(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && digits(text) == len(text)
}
