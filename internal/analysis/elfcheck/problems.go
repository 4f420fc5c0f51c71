package elfcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	maxFindingsOfKind = 25
	maxEvidence       = 5
	longestName       = 400
	longestSentence   = 1200
)

// causesFirst orders the findings of one severity.
var causesFirst = []string{
	finding.WrongArchitecture, finding.SharedLibraryMissing, finding.SymbolVersion, finding.UnresolvedSymbol, finding.BadRunPath, finding.Unknown,
}

var pluralOf = map[string]string{"is": "are", "has": "have", "needs": "need", "uses": "use"}

// problem is one cause, which several files may show. Its summary is the files' names, followed by verb and predicate.
type problem struct {
	kind     string
	severity kilnv1.Severity
	// traits distinguish the problem from others of its kind and severity, and make its fingerprint.
	traits                           []string
	subject, verb, predicate, remedy string
}

type occurrence struct {
	problem
	firstFile, lastFile string
	files               int
	evidence            []string
}

type category struct {
	kind     string
	severity kilnv1.Severity
}

// problems gathers one finding for each cause, up to a limit for each category.
type problems struct {
	occurrences []*occurrence
	byKey       map[string]*occurrence
	counts      map[category]int
}

// add notes that a file shows a problem. A file's calls for one problem must follow each other.
func (ps *problems) add(p problem, file, detail string) {
	if ps.byKey == nil {
		ps.byKey, ps.counts = map[string]*occurrence{}, map[category]int{}
	}
	key := finding.Fingerprint(p.kind, append(slices.Clip(p.traits), p.severity.String())...)
	s, known := ps.byKey[key]
	if !known {
		of := category{p.kind, p.severity}
		ps.counts[of]++
		if ps.counts[of] <= maxFindingsOfKind {
			s = &occurrence{problem: p, firstFile: file}
			ps.occurrences = append(ps.occurrences, s)
		}
		ps.byKey[key] = s
	}
	if s == nil {
		return
	}
	if s.lastFile != file {
		s.lastFile, s.files = file, s.files+1
	}
	if len(s.evidence) < maxEvidence {
		s.evidence = append(s.evidence, finding.Printable(file+" "+detail, longestSentence))
	}
}

func (ps *problems) findings() (findings []*kilnv1.Finding) {
	slices.SortStableFunc(ps.occurrences, func(a, b *occurrence) int {
		return cmp.Compare(slices.Index(causesFirst, a.kind), slices.Index(causesFirst, b.kind))
	})
	for _, s := range ps.occurrences {
		findings = append(findings, s.finding())
	}
	for _, kind := range causesFirst {
		leftOut := 0
		for _, severity := range []kilnv1.Severity{finding.Error, finding.Warning, finding.Note} {
			leftOut += max(0, ps.counts[category{kind, severity}]-maxFindingsOfKind)
		}
		if leftOut > 0 {
			findings = append(findings, &kilnv1.Finding{
				Kind: kind, Severity: finding.Note, Fingerprint: finding.Fingerprint(kind, "left out"),
				Summary: fmt.Sprintf("Further findings of this kind are left out: %d.", leftOut),
				Remedy:  "Fix or allow those shown, and audit again.",
			})
		}
	}
	finding.Sort(findings)
	return findings
}

func (s *occurrence) finding() *kilnv1.Finding {
	file := finding.Printable(s.firstFile, longestName)
	who := file + " " + s.verb
	if s.files > 1 {
		who = fmt.Sprintf("%d files, among them %s, %s", s.files, file, pluralOf[s.verb])
	}
	return &kilnv1.Finding{
		Kind: s.kind, Severity: s.severity, Subject: finding.Printable(s.subject, longestName), File: file,
		Summary: finding.Printable(who+" "+s.predicate+".", longestSentence), Remedy: finding.Printable(s.remedy, longestSentence),
		Fingerprint: finding.Fingerprint(s.kind, s.traits...), Evidence: s.evidence,
	}
}
