package term

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// control matches an escape sequence, or a lone control character other than tab and newline.
	control = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|\r\n|[\x00-\x08\x0b-\x1f\x7f-\x9f]`)
	colour  = regexp.MustCompile(`^\x1b\[[0-9;:]*m$`)
)

// Clean removes terminal control sequences from text. With keepColor, it keeps the colours.
func Clean(text string, keepColor bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return text
	}
	coloured := false
	cleaned := control.ReplaceAllStringFunc(strings.ToValidUTF8(text, "\uFFFD"), func(code string) string {
		switch {
		case keepColor && colour.MatchString(code):
			coloured = code != reset && code != "\x1b[m"
			return code
		case code == "\r\n":
			return "\n"
		case code == "\r":
			return " "
		}
		return ""
	})
	if coloured {
		cleaned += reset
	}
	return cleaned
}

// OneLine is Clean for a cell or a row.
func OneLine(text string, keepColor bool) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Clean(text, keepColor))
}
