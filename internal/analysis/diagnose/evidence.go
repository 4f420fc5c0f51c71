package diagnose

import (
	"slices"
	"strings"
)

// evidence returns the message with the lines around it that belong to it.
func evidence(c cause) []string {
	var lines []string
	for _, line := range c.before {
		if line != "" && leadsUpTo(line, c.event) {
			lines = append(lines, line)
		} else {
			lines = nil
		}
	}
	lines = append(lines, c.lines...)
	for _, line := range c.after {
		if !belongsTo(line, c.event) {
			break
		}
		lines = append(lines, line)
	}
	if c.failure != c.event && !slices.Contains(lines, c.failure.lines[0]) {
		lines = append(lines, c.failure.lines[0])
	}
	return alignCarets(lines)
}

// alignCarets gives back the indentation that puts "| ^~~" under "12 | source".
func alignCarets(lines []string) []string {
	bar := 0
	for i, line := range lines {
		if strings.HasPrefix(line, "|") {
			lines[i] = strings.Repeat(" ", bar) + line
		} else if isExcerpt(line) {
			bar = max(0, strings.IndexByte(line, '|'))
		}
	}
	return lines
}

func leadsUpTo(line string, e *event) bool {
	_, included := includer(line)
	isFortran := e.from == fromCompiler && !strings.Contains(e.lines[0], e.file)
	return included || isFortran || e.rule.summary == "" || line == e.check && e.from == fromConfigure ||
		strings.Contains(strings.ToLower(line), ": in function") || strings.HasPrefix(line, "configure: WARNING") && e.from == fromConfigure
}

func belongsTo(line string, e *event) bool {
	if e.from == fromCompiler {
		return isExcerpt(line) || strings.Contains(line, ": note: ")
	}
	_, isMake := makeLevel(line)
	return !isMake && !isProgress(line) && !isExcerpt(line) && !hasAnyPrefix(line, "collect2", "===", "##") && !strings.Contains(line, "warning: ")
}
