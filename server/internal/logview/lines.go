package logview

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Line is a line as a terminal would leave it.
type Line struct {
	Number int
	Runs   []Run
	// Cut is true if the line was truncated.
	Cut bool
}

// Run is text in one style.
type Run struct {
	Text string
	// Colour is one of a terminal's sixteen, counted from 1; 0 is the usual one.
	Colour      int
	Bold, Match bool
}

// Window returns up to count lines.
func (l Log) Window(from, count int) (lines []Line, err error) {
	err = l.scan(from, func(number int, line []byte, cut bool) bool {
		lines = append(lines, Line{number, runs(lastDrawn(line)), cut})
		return len(lines) < count
	})
	return lines, err
}

// Search returns up to count of the lines that hold some text, in any case and whatever colours it has.
func (l Log) Search(text string, from, count int) (lines []Line, err error) {
	wanted := bytes.ToLower([]byte(text))
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(text))
	if err != nil {
		return nil, fmt.Errorf("cannot search for %q: %w", text, err)
	}
	err = l.scan(from, func(number int, line []byte, cut bool) bool {
		if line = lastDrawn(line); bytes.IndexByte(line, ansi.ESC) >= 0 {
			line = []byte(ansi.Strip(string(line)))
		}
		if bytes.Contains(bytes.ToLower(line), wanted) { // The pattern would be many times slower.
			lines = append(lines, Line{number, matches(printable(string(line)), pattern), cut})
		}
		return len(lines) < count
	})
	return lines, err
}

func matches(text string, pattern *regexp.Regexp) (all []Run) {
	const most = 20
	end := 0
	for _, match := range pattern.FindAllStringIndex(text, most) {
		all, end = append(all, Run{Text: text[end:match[0]]}, Run{Text: text[match[0]:match[1]], Match: true}), match[1]
	}
	return append(all, Run{Text: text[end:]})
}

// lastDrawn drops what a progress bar has drawn over.
func lastDrawn(line []byte) []byte {
	line = bytes.TrimRight(line, "\r")
	return line[bytes.LastIndexByte(line, '\r')+1:]
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, text)
}

var graphicRendition = regexp.MustCompile(`\x1b\[([0-9;:]*)m`)

// runs starts each line in the usual style, so that any line can be shown alone.
func runs(line []byte) (all []Run) {
	const maxStyles = 200
	var style Run
	add := func(text []byte) {
		if style.Text = printable(ansi.Strip(string(bytes.ToValidUTF8(text, []byte("\uFFFD"))))); style.Text != "" {
			all = append(all, style)
		}
	}
	end := 0
	for _, code := range graphicRendition.FindAllSubmatchIndex(line, maxStyles) {
		add(line[end:code[0]])
		style.apply(strings.Split(string(line[code[2]:code[3]]), ";"))
		end = code[1]
	}
	add(line[end:])
	return all
}

func (r *Run) apply(parameters []string) {
	for _, parameter := range parameters {
		switch code, err := strconv.Atoi(parameter); {
		case parameter == "", code == 0 && err == nil:
			*r = Run{}
		case code == 1, code == 22:
			r.Bold = code == 1
		case 30 <= code && code <= 37:
			r.Colour = code - 30 + 1
		case 90 <= code && code <= 97:
			r.Colour = code - 90 + 9
		case code == 39:
			r.Colour = 0
		case code == 38, code == 48: // What follows names a colour beyond the sixteen.
			return
		}
	}
}
