package diagnose

import (
	"path"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// noteUnmade keeps the target of a command that had no program, and whose failure make has ignored only by accident.
func (es events) noteUnmade(target string) {
	if n := len(es); n > 0 && !es[n-1].excused && es[n-1].value("argument") != "" {
		es[n-1].unmade = target
	}
}

// missedFile returns the name of the file that a command has found missing, if any.
func (e *event) missedFile() string {
	if e.rule.kind != finding.MakeRuleMissing && e.rule.kind != finding.LibraryMissing {
		return ""
	}
	return path.Base(e.value("subject"))
}

// leftUnmade reports whether e is why a file is missing.
func (e *event) leftUnmade(file string) bool {
	return e.unmade != "" && path.Base(e.unmade) == file
}
