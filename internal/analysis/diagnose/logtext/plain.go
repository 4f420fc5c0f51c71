package logtext

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// plain returns a line as a terminal would show it: valid UTF-8 without control codes, and with straight quotes.
func plain(line []byte) string {
	n := printable(line)
	if n == len(line) {
		return string(line)
	}
	var room [512]byte
	text := room[:0]
	for {
		text, line = append(text, line[:n]...), line[n:]
		if len(line) == 0 {
			return string(text)
		}
		text, line = decode(text, line)
		n = printable(line)
	}
}

// decode handles the code or rune with which line starts.
func decode(text, line []byte) (longer, rest []byte) {
	r, size := utf8.DecodeRune(line)
	rest = line[size:]
	switch {
	case r == ansi.ESC && !bytes.HasPrefix(rest, []byte("[")):
		_, _, size, _ = ansi.DecodeSequence(line, ansi.NormalState, nil)
		return text, line[max(1, size):]
	case r == ansi.ESC || r == utf8.RuneError && isColour(rest): // A web page shows an escape as U+FFFD.
		return text, rest[controlLength(rest):]
	case r == '\r':
		return carriageReturn(text, rest), rest
	case r == '‘' || r == '’':
		r = '\''
	case r == '“' || r == '”':
		r = '"'
	case r == '：':
		return append(text, ": "...), bytes.TrimPrefix(rest, []byte(" "))
	case r == '\t':
	case unicode.Is(unicode.Zs, r):
		r = ' '
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
		return text, rest
	}
	return utf8.AppendRune(text, r), rest
}

// controlLength measures "[01;31m". Colours are too frequent for the general parser.
func controlLength(rest []byte) int {
	n := 1
	for n < len(rest) && ' ' <= rest[n] && rest[n] < '@' {
		n++
	}
	return min(n+1, len(rest))
}

func isColour(rest []byte) bool {
	return bytes.HasPrefix(rest, []byte("[")) && strings.IndexByte("mK", rest[controlLength(rest)-1]) >= 0
}

// carriageReturn handles a CR, which usually restarts the line, as in a progress bar. A CR at the end of a name in a message
// shows that a script has DOS line endings, so it is kept as ^M.
func carriageReturn(text, rest []byte) []byte {
	for bytes.HasPrefix(rest, []byte("\x1b[")) {
		rest = rest[1+controlLength(rest[1:]):]
	}
	switch next, _ := utf8.DecodeRune(rest); {
	case len(rest) == 0 || next == '\r':
		return text
	case strings.ContainsRune(":'\".’", next):
		return append(text, "^M"...)
	}
	return text[:0]
}

// printable returns how many bytes at the start of line are printable ASCII. It tests eight at a time.
func printable(line []byte) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(line); n += 8 {
		if word := binary.LittleEndian.Uint64(line[n:]); (word|(word-' '*ones)|(word+ones))&tops != 0 {
			break
		}
	}
	for n < len(line) && ' ' <= line[n] && line[n] <= '~' {
		n++
	}
	return n
}
