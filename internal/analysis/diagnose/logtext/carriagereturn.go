package logtext

import (
	"bytes"
	"io"
)

// endsLinesByReturn tells a log whose lines end in CR alone from a progress bar, which draws one line over and over.
func endsLinesByReturn(sample []byte) bool {
	if bytes.IndexByte(bytes.TrimSuffix(sample, []byte("\n")), '\n') >= 0 {
		return false
	}
	lines, redrawn := 0, 0
	for line := range bytes.SplitSeq(bytes.TrimSpace(sample), []byte("\r")) {
		lines++
		if bytes.HasPrefix(line, []byte("\x1b[K")) || bytes.Contains(line, []byte("%")) && !bytes.Contains(line, []byte("%] ")) {
			redrawn++
		}
		if bytes.HasPrefix(line, []byte(": ")) { // A message about a script with DOS line endings.
			return false
		}
	}
	return lines > 1 && 2*redrawn < lines
}

// returnsAsNewlines reads a log whose lines end in CR alone.
type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
