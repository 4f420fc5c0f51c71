package diagnose

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A Cause is a finding, with what else the log says of it. That helps a caller who has the files to look further.
type Cause struct {
	*kilnv1.Finding
	// Names has the subject, and then the other symbols or libraries that the same command lacks.
	Names []string
	// Target is what the build tool was making, as it names that.
	Target string
	// Needer is the object or library that uses a missing symbol, or the target that needs a missing file.
	Needer string
	// Unit is the source file that was being compiled.
	Unit string
}

func (c cause) export(f *kilnv1.Finding) Cause {
	return Cause{Finding: f, Names: append([]string{f.GetSubject()}, c.others...), Target: c.failure.value("target"),
		Needer: cmp.Or(c.value("needer"), c.value("key")), Unit: c.unit}
}

var linkKinds = []string{finding.LibraryMissing, finding.UndefinedReference, finding.DuplicateSymbol, finding.SymbolVersion, finding.Relocation}

// isOfSameLink reports whether two causes are errors of one run of the linker.
func (c cause) isOfSameLink(other cause) bool {
	return c.failure == other.failure && c.progress == other.last.progress && slices.Contains(linkKinds, c.rule.kind) && slices.Contains(linkKinds, other.rule.kind)
}
