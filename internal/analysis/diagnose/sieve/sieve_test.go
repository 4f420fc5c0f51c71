package sieve

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestCandidates(t *testing.T) {
	s := New([]string{`(?i)no space left`, `cannot (find|open) -l\w+`, `undefined .* symbol`, `\d+`})
	for text, want := range map[string][]int{
		"all is well":            {3},
		"ld: No Space Left":      {0, 3},
		"cannot open -lz":        {1, 3},
		"cannot close -lz":       {3},
		"undefined, and no more": {3},
	} {
		if got := s.Candidates(text); !slices.Equal(got, want) {
			t.Errorf("%q: want %d, got %d", text, want, got)
		}
	}
	if got := s.Unfiltered(); !slices.Equal(got, []int{3}) {
		t.Errorf("unfiltered: %d", got)
	}
}

func TestWordsOfOtherScripts(t *testing.T) {
	s := New([]string{`未找到命令`, `référence`})
	if got := s.Candidates("sh: 未找到命令"); !slices.Equal(got, []int{0}) {
		t.Errorf("got %d", got)
	}
}

func FuzzNoMatchIsMissed(f *testing.F) {
	f.Add(`(?i)(fatal )?error: (x|\d+)y+`, "ERROR: 12y")
	f.Add(`abcd(efgh)*ijkl|^mn(op)?qr$`, "mnqr")
	f.Add(`first(second.*|third)+\bfourth`, "firstsecond fourth")
	f.Fuzz(func(t *testing.T, expression, text string) {
		pattern, err := regexp.Compile(expression)
		if err != nil || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
			t.Skip()
		}
		if pattern.MatchString(text) && len(New([]string{expression}).Candidates(text)) == 0 {
			t.Errorf("%s matches %q, but is no candidate", pattern, text)
		}
	})
}
