// Package term writes text for people, with colour and tables. It keeps a build's output from controlling the terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/term"
)

// Stream is stdout or stderr.
type Stream struct {
	io.Writer
	// IsTerminal is true if a terminal reads it.
	IsTerminal bool
	// Live is true if lines may be drawn over again.
	Live  bool
	Color bool
	// UnderActions is true if GitHub's runner may read it, and so look for commands in its lines.
	UnderActions bool
	// IsFile is true if it goes to a regular file.
	IsFile bool
	fd     int
	lost   atomic.Pointer[error]
}

// Write remembers its first error, since most callers have no use for one.
func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.Writer.Write(p)
	if err != nil {
		s.lost.CompareAndSwap(nil, &err)
	}
	return n, err
}

// Err returns the first error of a write, if there was one.
func (s *Stream) Err() error {
	if err := s.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// Open describes a file as the environment asks.
func Open(file *os.File) *Stream {
	s := &Stream{Writer: file, fd: int(file.Fd())}
	s.IsTerminal = term.IsTerminal(s.fd)
	capable := s.IsTerminal && os.Getenv("TERM") != "dumb"
	ci := os.Getenv("CI")
	s.Live = capable && (ci == "" || ci == "false" || ci == "0")
	s.Color = s.Live && os.Getenv("NO_COLOR") == ""
	s.UnderActions = os.Getenv("GITHUB_ACTIONS") == "true"
	info, err := file.Stat()
	s.IsFile = err == nil && info.Mode().IsRegular()
	return s
}

// Size returns the terminal's columns and rows.
func (s *Stream) Size() (width, height int) {
	width, height, err := term.GetSize(s.fd)
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Linef writes a line. It removes all control codes except colours.
func (s *Stream) Linef(format string, args ...any) {
	fmt.Fprintln(s, s.guard(Clean(fmt.Sprintf(format, args...), s.Color)))
}

// Style is a way to show text.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

const reset = "\x1b[0m"

// Paint returns text in a style, if the stream has colour.
func (s *Stream) Paint(style Style, text string) string {
	if !s.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + reset
}
