package diagnose

import (
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
)

// traceback is the Python traceback that is being read. Its frames quote source code, which may hold any words.
type traceback struct {
	isOpen bool
	// quotes is how many more lines may belong to the latest frame: its source, and the carets below that.
	quotes int
	// own is the innermost frame that is not in Python's own library or an installed package.
	own place
}

var (
	pythonFrame   = lazyPattern(`^File "([^"]+)", line (\d+)`)
	pythonLibrary = lazyPattern(`/lib(?:64)?/python[\d.]*/|^<`)
)

// read reports whether a line is one of a traceback's, before its exception.
func (t *traceback) read(line logtext.Line) bool {
	if strings.HasPrefix(line.Text, "Traceback (most recent call last)") {
		*t = traceback{isOpen: true}
		return true
	} else if !t.isOpen {
		t.own = place{}
		return false
	}
	if frame := pythonFrame().FindStringSubmatch(line.Text); frame != nil {
		if t.quotes = 2; !pythonLibrary().MatchString(frame[1]) {
			t.own.file = frame[1]
			t.own.row, _ = strconv.Atoi(frame[2])
		}
		return true
	}
	t.quotes--
	isCarets := strings.Trim(line.Text, "^~") == ""
	t.isOpen = (t.quotes == 1 && !exception().MatchString(line.Text) || t.quotes >= 0 && isCarets) && line.Text != "KeyboardInterrupt"
	return t.isOpen
}
