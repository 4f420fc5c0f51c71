package diagnose

import "strings"

// macroUse is the place where a macro is used, outside all other macros.
type macroUse struct {
	frame
	name string
}

// noteOn attaches a note to the error that it follows. gcc lists a macro's uses from the inside out.
func (e *event) noteOn(d diagnostic, logged string) {
	name, isUse := strings.CutPrefix(d.message, "in expansion of macro ")
	switch {
	case isUse && !isSystemHeader(d.file):
		e.macro = macroUse{frame{d.place, logged}, strings.Trim(name, "'")}
	case len(e.noted) < maxIncluders:
		e.noted = append(e.noted[:len(e.noted):len(e.noted)], d.file)
	}
}
