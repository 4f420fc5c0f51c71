package sdk

import (
	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	maxEvidence = 5
	longestText = 1200
)

// fault is one thing that is wrong with an SDK.
type fault struct {
	kind     string
	severity kilnv1.Severity
	subject  string
	traits   []string
	// A summary is what is wrong, then either its consequence or how it was repaired.
	wrong, consequence, repaired string
	remedy                       string
	evidence                     []string
}

func (f fault) finding(severity kilnv1.Severity, outcome string) *kilnv1.Finding {
	result := &kilnv1.Finding{
		Kind: f.kind, Severity: severity, Subject: printable(f.subject), Summary: printable(f.wrong + "; " + outcome + "."),
		Remedy: printable(f.remedy), Fingerprint: finding.Fingerprint(f.kind, f.traits...),
	}
	for _, line := range f.evidence[:min(len(f.evidence), maxEvidence)] {
		result.Evidence = append(result.Evidence, printable(line))
	}
	return result
}

func printable(text string) string { return finding.Printable(text, longestText) }
