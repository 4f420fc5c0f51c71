package term

import (
	"regexp"
	"strings"
)

// unseen matches the characters that a locale-aware comparison may ignore, such as controls and combining marks.
const unseen = `[^\pL\pN\pP\pS\pZ\r\n]`

// GitHub's runner obeys a line that starts with ::, and one that has ##[ anywhere. A lone \r ends a line too.
var (
	commandStart    = regexp.MustCompile(`((?:^|[\r\n])(?:\pZ|` + unseen + `)*:` + unseen + `*):`)
	oldCommandStart = regexp.MustCompile(`(#` + unseen + `*#` + unseen + `*)\[`)
)

// Defuse puts a space into whatever GitHub Actions would take for a workflow command. The text must start a line.
// Asking the runner to stop commands instead would be a race, since it reads stdout and stderr apart.
func Defuse(text string) string {
	unusual := func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }
	if !strings.Contains(text, "::") && !strings.Contains(text, "##[") && !strings.ContainsFunc(text, unusual) {
		return text
	}
	return oldCommandStart.ReplaceAllString(commandStart.ReplaceAllString(text, "$1 :"), "$1 [")
}

// guard defuses whole lines, where that is needed.
func (s *Stream) guard(lines string) string {
	if s.UnderActions {
		return Defuse(lines)
	}
	return lines
}
