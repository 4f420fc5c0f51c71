package logtext

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

var terminalWidths = []int{72, 76, 78, 79, 80, 100, 120, 132, 160, 200}

// The columns at which mail is wrapped, less its quotation marks.
const (
	minMailWidth = 56
	maxMailWidth = 100
)

// widths are the columns at which a log was wrapped. At most one of the two is not 0.
type widths struct {
	terminal int  // Anywhere in a word.
	mail     int  // Between words.
	isShort  bool // The log is short enough to have been pasted into a mail.
}

func findWidths(sample []byte) widths {
	var lines []string
	for raw := range bytes.SplitSeq(sample, []byte("\n")) {
		lines = append(lines, plain(raw))
	}
	terminal, full := terminalWidth(lines)
	isShort := len(sample) < sampleBytes
	if mail, broken := mailWidth(lines); isShort && broken > 0 && (terminal == 0 || broken >= 2*full) {
		return widths{mail: mail, isShort: true}
	}
	return widths{terminal: terminal, isShort: isShort}
}

// terminalWidth finds a width that several lines fill and none exceeds, and counts those lines.
func terminalWidth(lines []string) (width, full int) {
	continued := 0
	for i, line := range lines {
		n := utf8.RuneCountInString(line)
		if n > width {
			width, full, continued = n, 0, 0
		}
		if n < width || strings.Trim(line, "=-*# ") == "" {
			continue
		}
		full++
		if i+1 < len(lines) && lines[i+1] != "" && !strings.HasPrefix(lines[i+1], "  ") && !isCompleteMessage(line) && !strings.HasSuffix(line, ".") && (!startsLine(lines[i+1]) || lines[i+1][0] == ' ') {
			continued++
		}
	}
	if slices.Contains(terminalWidths, width) && (full >= 2 || continued > 0 && width >= 80) || width >= terminalWidths[0] && continued >= 3 && !repeats(lines, width) {
		return width, full
	}
	return 0, 0
}

// repeats reports whether the lines of a width are near copies of each other, so that their equal width does not suggest
// wrapping.
func repeats(lines []string, width int) bool {
	ends := map[string]bool{}
	for _, line := range lines {
		if utf8.RuneCountInString(line) == width {
			ends[line[len(line)-3:]] = true
		}
	}
	return len(ends) < 3
}

// mailWidth finds a width that only single words exceed, and counts the messages that it has broken.
func mailWidth(lines []string) (width, broken int) {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = strings.TrimRight(trimPrefixes(line), " ")
		if strings.Contains(trimIndent(texts[i]), " ") {
			width = max(width, len(texts[i]))
		}
	}
	if width < minMailWidth || width > maxMailWidth {
		return 0, 0
	}
	for i := 1; i < len(texts); i++ {
		next := texts[i]
		if strings.Contains(texts[i-1], "rror: ") && indentOf(texts[i]) == indentOf(texts[i-1]) {
			next = trimIndent(next)
		}
		if (!strings.HasSuffix(texts[i-1], ".") || strings.Contains(texts[i-1], "error #")) && wasWrapped(texts[i-1], texts[i-1], next, width) {
			broken++
		}
	}
	return width, broken
}
