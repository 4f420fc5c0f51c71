package testrun

import (
	"bytes"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// lineWriter calls read for each line that is written to it. It cuts long lines short.
type lineWriter struct {
	read    func(line string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	const longest = 8 << 10
	for line := range bytes.Lines(p) {
		w.partial = append(w.partial, line[:min(len(line), longest-len(w.partial))]...)
		if line[len(line)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.read(plainLine(string(w.partial)))
		w.partial = w.partial[:0]
	}
}

func plainLine(line string) string {
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	return strings.TrimRight(line, "\r\n")
}
