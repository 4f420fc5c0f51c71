package diagnose

import (
	"path"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// noteUnbuiltTarget records the target of a command whose program name was empty. The command then starts with an option's dash, so
// make ignores its failure by accident.
func (es events) noteUnbuiltTarget(target string) {
	if n := len(es); n > 0 && !es[n-1].tolerated && es[n-1].value("argument") != "" {
		es[n-1].unbuilt = target
	}
}

// missedFile returns the name of the file that a command has found missing, if any.
func (e *event) missedFile() string {
	if e.rule.kind != finding.MakeRuleMissing && e.rule.kind != finding.LibraryMissing && e.rule.kind != finding.FileMissing {
		return ""
	}
	return path.Base(e.value("subject"))
}

// leftUnbuilt reports whether e is why a file is missing.
func (e *event) leftUnbuilt(file string) bool {
	return e.unbuilt != "" && path.Base(e.unbuilt) == file
}
