package diagnose

import (
	"path"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// noteUnmade records the target of a command whose program name was empty. The command then starts with an option's dash, so
// make ignores its failure by accident.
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
