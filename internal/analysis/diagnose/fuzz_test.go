package diagnose

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func checkWellFormed(t *testing.T, findings []*kilnv1.Finding) {
	t.Helper()
	if len(findings) > maxFindings {
		t.Errorf("%d findings", len(findings))
	}
	for _, f := range findings {
		if !slices.Contains(knownKinds(), f.GetKind()) || f.GetSummary() == "" || f.GetRemedy() == "" || f.GetFingerprint() == "" {
			t.Errorf("incomplete: %v", f)
		}
		if path.IsAbs(f.GetFile()) || strings.HasPrefix(f.GetFile(), "../") || len(f.GetEvidence()) > maxEvidenceLines {
			t.Errorf("outside the tree, or too long: %v", f)
		}
		for _, text := range append([]string{f.GetSubject(), f.GetSummary(), f.GetRemedy(), f.GetFile()}, f.GetEvidence()...) {
			checkPrintable(t, text)
		}
	}
}

func checkPrintable(t *testing.T, text string) {
	t.Helper()
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || len(text) > maxSentenceBytes {
		t.Errorf("not fit to print: %q", text)
	}
}

func sameFindings(a, b []*kilnv1.Finding) bool {
	return slices.EqualFunc(a, b, func(x, y *kilnv1.Finding) bool { return proto.Equal(x, y) })
}

// FuzzAnalyzer also holds that neither the cuts between writes nor the questions asked there change the answer.
func FuzzAnalyzer(f *testing.F) {
	for i, l := range labels(f) {
		log := read(f, l.log)
		f.Add(log[max(0, len(log)-1500):], uint8(i))
	}
	f.Fuzz(func(t *testing.T, log []byte, size uint8) {
		whole, pieces := New(Options{}), New(Options{})
		_, _ = whole.Write(log)
		for piece := range slices.Chunk(log, 1+int(size)+len(log)/16) {
			_, _ = pieces.Write(piece)
			checkWellFormed(t, pieces.Findings(Undecided))
		}
		findings := whole.Findings(Failed)
		if len(findings) == 0 || !sameFindings(findings, pieces.Findings(Failed)) || !slices.Equal(whole.Warnings(), pieces.Warnings()) {
			t.Errorf("whole: %v\nin pieces: %v", findings, pieces.Findings(Failed))
		}
		for _, w := range whole.Warnings() {
			for _, text := range []string{w.File, w.Flag, w.Message, w.Unit} {
				checkPrintable(t, text)
			}
		}
		whole.ReadConfigLog("config.log", bytes.NewReader(log))
		checkWellFormed(t, whole.Findings(Failed))
		if foreign, err := Explain(bytes.NewReader(log), Options{}); err == nil {
			checkWellFormed(t, foreign)
		}
	})
}
