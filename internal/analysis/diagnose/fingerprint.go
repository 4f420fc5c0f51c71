package diagnose

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// fingerprint hashes the parts of a finding that stay the same on every machine and in every build.
func (r reporter) fingerprint(f *kilnv1.Finding, c cause) string {
	e := c.event
	switch f.GetKind() {
	case finding.DiskFull, finding.OutOfMemory, finding.Timeout: // Which command they hit is chance.
		return finding.Fingerprint(f.GetKind())
	case finding.HeaderMissing:
		if !path.IsAbs(f.GetSubject()) {
			return finding.Fingerprint(f.GetKind(), f.GetSubject())
		}
	case finding.CompileError, finding.WarningAsError, finding.FortranMismatch, finding.MakefileSyntax:
		message, _ := cutFlag(cmp.Or(e.value("message"), e.message))
		return finding.Fingerprint(f.GetKind(), path.Base(e.file), normalizeMessage(gccWording(message, e)))
	case finding.DependencyMissing, finding.DependencyVersion:
		if e.role == roleVague && !strings.Contains(f.GetSubject(), ".h") { // The subject is a guess among its words.
			return finding.Fingerprint(f.GetKind(), normalizeMessage(e.sentence()))
		}
	case finding.CompilerUnusable:
		if f.GetSubject() == subjectUnnamedCompiler && e.from == fromConfigure { // Only the message tells one such fault from another.
			return finding.Fingerprint(f.GetKind(), normalizeMessage(e.sentence()))
		}
	case finding.Unknown:
		if e.role == roleStop && e.prior == "" { // With no message, little else tells two failures apart.
			return finding.Fingerprint(f.GetKind(), normalizeMessage(f.GetSubject()), r.step, cmp.Or(e.value("status"), strconv.Itoa(r.status)))
		} else if e.role == roleStop {
			return finding.Fingerprint(f.GetKind(), normalizeMessage(f.GetSubject()), normalizeMessage(e.prior))
		}
		return finding.Fingerprint(f.GetKind(), normalizeMessage(c.failure.value("target")), normalizeMessage(e.sentence()))
	}
	return finding.Fingerprint(f.GetKind(), local().ReplaceAllString(f.GetSubject(), ""))
}

var (
	// local matches directories, target triplets and the names of temporary files.
	local = lazyPattern(`[^\s'"(]*/|\b(?:x86_64|aarch64|powerpc64le|ppc64le)(?:-\w+)?-linux(?:-gnu)?-?|\bcc\w{6}\.`)
	// incidental matches numbers, and the asides that depend on the compiler's version and the machine's headers.
	incidental = lazyPattern(`\b(?:0x[0-9a-f]+|\d+)\b|; did you mean .*| [({]aka '[^']*'[)}]| \(first use in this function\)`)
)

// normalizeMessage returns a message without the paths and numbers that differ from one build to the next.
func normalizeMessage(message string) string {
	return incidental().ReplaceAllString(local().ReplaceAllString(message, ""), "")
}
