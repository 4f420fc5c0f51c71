package logtext

import "strings"

const cmakeHeading = "CMake Error at"

// lineStarts are how commands, reports of progress and the complaints of a shell begin.
var lineStarts = []string{
	"-- ", "---", "$ ", "+ ", "==", "**", "#", "...", "checking ", "compilation ", "CMake ", "In file ", "Making ", "See ",
	"CC ", "CXX ", "FC ", "CCLD ", "CXXLD ", "NV", "PG", "ftn-", "ptxas ",
	"Killed", "Aborted", "Segmentation ", "Traceback ", "Package ", "No package ", "Requested ", "Can't ",
}

// startsLine recognises how tools begin a line: with their name or a place, a command, or a report of progress.
func startsLine(text string) bool {
	word, rest, _ := strings.Cut(text, " ")
	switch word {
	case "file:", "symbol:", "symbols:", "libraries:", "signedness:", "unknown:":
		return false
	}
	switch {
	case hasPrefix(text, "`", "'", `"`, "(", "[-W"):
		return strings.HasPrefix(rest, "line ")
	case strings.Contains(word, ":"), strings.Contains(word, "-Error-"), strings.Contains(word, "-Fatal-"):
		return true
	case strings.HasPrefix(text, "["):
		return !strings.HasSuffix(text, "]")
	}
	return hasPrefix(text, lineStarts...) || hasPrefix(strings.TrimSpace(rest), "fatal ", "error ", "Error:", "error:", "-c ", "-D", "-I", "-O", "-o ", "-g ")
}

// isCompleteMessage recognises the usual ends of messages.
func isCompleteMessage(text string) bool {
	rest, word := cutLastWord(text)
	switch word {
	case "found", "directory", "denied", "status", "failed", "here", "yes", "no", "Stop.", "function)", "messages:", "level:":
		return true
	}
	isHeading := strings.HasSuffix(word, "':") && strings.Contains(rest, "n function") ||
		strings.HasSuffix(word, "):") && strings.HasPrefix(text, "CMake ") ||
		hasPrefix(text, "Meson encountered", "Please set them")
	return isHeading || strings.HasSuffix(rest, " Error") || strings.HasPrefix(word, "[-W")
}

// isPlace recognises "ring.c:9:" or a tool's name alone on its line.
func isPlace(text string) bool {
	return len(text) > 2 && (text[len(text)-1] == ':' || strings.HasSuffix(text, `",`)) && !strings.Contains(text, " ")
}

// isLabel recognises "ld:" and "ring.c:9: error:".
func isLabel(text string) bool {
	rest, word := cutLastWord(text)
	return strings.HasSuffix(word, ":") && (rest == "" || strings.HasSuffix(rest, ":") && !strings.HasSuffix(rest, "configure:"))
}

// endsMidMessage reports whether a line ends in words with which no message ends.
func endsMidMessage(text string) bool {
	if text == "" || !isLetter(text[len(text)-1]) && text[len(text)-1] != ':' && text[0] != cmakeHeading[0] { // Most lines stop here.
		return false
	}
	if strings.HasPrefix(text, cmakeHeading) {
		return !strings.Contains(text, "):") && !strings.HasSuffix(text, ":")
	}
	rest, word := cutLastWord(text)
	switch word {
	case "to", "of", "by", "or", "for", "against", "such", "cannot", "find", "multiple", "relocation", "when":
		return strings.Contains(rest, ":") || strings.HasSuffix(rest, ", needed")
	case "undefined", "unrecognized", "incompatible": // Not nvcc's `identifier "n" is undefined`, which quoted source follows.
		return strings.Contains(rest, ":") && !strings.HasSuffix(rest, `" is`)
	case "in":
		return strings.HasSuffix(rest, ": Fatal error")
	case "error:", "symbol:":
		return strings.Contains(rest, ":") && !strings.HasSuffix(rest, "configure:")
	case "target", "option", "compiler", "reference", "symbol", "libraries:":
		_, before := cutLastWord(rest)
		return before == "make" || before == "line" || before == "command-line" || before == "specified" || before == "undefined" ||
			before == "shared" || before == "to"
	}
	return false
}

func isCapitalised(word string) bool {
	return len(word) > 1 && 'A' <= word[0] && word[0] <= 'Z' && 'a' <= word[1] && word[1] <= 'z'
}

func cutLastWord(text string) (rest, word string) {
	space := strings.LastIndexByte(text, ' ')
	return text[:max(0, space)], text[space+1:]
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
