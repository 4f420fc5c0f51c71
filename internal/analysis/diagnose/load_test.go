package diagnose

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
)

func ruleFile(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "site.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSiteRulesComeFirst(t *testing.T) {
	file := ruleFile(t, "- {kind: dependency-missing, match: 'cannot find -l(?P<subject>site\\w+)', summary: 'No {subject}.', remedy: Ask.}")
	for _, path := range []string{file, filepath.Dir(file)} {
		rules, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if f := only(t, step(Options{Rules: rules}, "/src", "ld: cannot find -lsitefs").Findings(Failed)); f.GetSummary() != "No sitefs." {
			t.Errorf("the site's rule lost: %v", f)
		}
		if f := only(t, step(Options{Rules: rules}, "/src", "ld: cannot find -lz").Findings(Failed)); f.GetKind() != finding.LibraryMissing {
			t.Errorf("the built-in rule is gone: %v", f)
		}
	}
}

func TestWrongRules(t *testing.T) {
	for text, want := range map[string]string{
		"kind: timeout":                       ":1: expected a list",
		"- timeout":                           ":1: a rule is a map",
		"- kind: timeout\n  macth: x":         `:2: unknown key "macth"; the nearest is "match"`,
		"- match: x\n  kind: disk-ful":        `:2: unknown kind "disk-ful"; the nearest is "disk-full"`,
		"- kind: dep":                         `:1: unknown kind "dep"; the nearest is "dependency-missing"`,
		"- role: hunt":                        `:1: unknown role "hunt"; the nearest is "hint"`,
		"- match:\n  - x\n  - (":              ":3: error parsing regexp",
		"- kind: timeout":                     ":1: the rule has no match",
		"\n- {kind: timeout, match: x}":       ":2: the rule needs a kind, a summary and a remedy",
		"- match: x\n  summary: {subject}":    ":2: summary needs a text",
		"- match: x\n\tkind: timeout":         ":2: not valid YAML",
		"- role: noise\n  match: x\n---\n- x": ":3: a second YAML document",
		"- {kind: timeout, match: x, summary: 'No {thing}', remedy: Wait}": ":1: no pattern of the rule captures {thing}",
	} {
		file := ruleFile(t, text)
		if _, err := Load(file); err == nil || !strings.Contains(err.Error(), file+want) {
			t.Errorf("%q: want %s, got %v", text, want, err)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "none.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestNoBuiltinPatternSlowsEveryLine(t *testing.T) {
	index := Builtin().byOrigin[fromAnywhere]
	for _, i := range index.sieve.Unfiltered() {
		t.Errorf("%s has no word to look for", index.patterns[i].source)
	}
}

// Built-in rules are parsed with no list of kinds, so this is what catches a misspelt one in explains.
func TestBuiltinRulesExplainOnlyKnownKinds(t *testing.T) {
	kinds := append(knownKinds(), anyKind)
	for _, r := range builtinList() {
		for _, kind := range r.explains {
			if err := oneOf("kind", kind, kinds); err != nil {
				t.Errorf("a rule of %s: %v", r.kind, err)
			}
		}
	}
}
