package inspect

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/trace"
)

const largestHeader = 4 << 20

var (
	definition = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(?:[ \t]+(.*))?\r?$`)
	zero       = regexp.MustCompile(`^\(*\s*(0x)?0+[uUlL]*\s*\)*$`)
	// comment matches a C comment and a simple #if 0. It also matches a string, because no comment can start inside one.
	comment = regexp.MustCompile(`(?s)"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|//[^\n]*|#[ \t]*if[ \t]+0\s.*?#[ \t]*(?:endif|else)`)
)

// readDefines reads the macros of the headers that the build has generated.
func (in *Inspector) readDefines() {
	in.defines = map[string]string{}
	for _, header := range in.madeTexts(func(path string, size int64) bool {
		inTree := strings.HasPrefix(path, trace.Source+"/") || strings.HasPrefix(path, trace.Build+"/")
		return inTree && size <= largestHeader && slices.Contains([]string{".h", ".hpp", ".hh"}, filepath.Ext(path))
	}) {
		addDefines(in.defines, header)
	}
}

// addDefines adds a header's macros. A macro that one header turns on stays on, even if a nested package's header has it off.
func addDefines(defines map[string]string, header string) {
	code := comment.ReplaceAllStringFunc(header, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " "
	})
	for _, match := range definition.FindAllStringSubmatch(code, -1) {
		if !isDefined(defines, match[1]) {
			defines[match[1]] = joblog.PlainLine(match[2])
		}
	}
}

// isDefined checks an expectation of the form NAME, whose value must not be 0, or NAME=VALUE.
func isDefined(defines map[string]string, expectation string) bool {
	name, want, hasValue := strings.Cut(expectation, "=")
	value, defined := defines[name]
	if hasValue {
		return defined && (value == want || value == `"`+want+`"`)
	}
	return defined && !zero.MatchString(value)
}
