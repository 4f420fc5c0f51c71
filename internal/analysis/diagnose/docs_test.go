package diagnose

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
)

const manual = "../../../docs/diagnosis.md"

func TestManualExamplesGiveTheirKinds(t *testing.T) {
	shown := map[string]bool{}
	row := regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| [^|]+ \\| `(.+)` \\|$")
	for _, m := range row.FindAllStringSubmatch(string(read(t, manual)), -1) {
		shown[m[1]] = true
		if f := only(t, explain(t, m[2])); f.GetKind() != m[1] {
			t.Errorf("want %s, got %v", m[1], f)
		}
	}
	for _, r := range builtinList() {
		if !shown[r.kind] {
			t.Errorf("the manual has no example of %s", r.kind)
		}
	}
	if !shown[finding.ArchiveLinkedTwice] {
		t.Errorf("the manual has no example of %s", finding.ArchiveLinkedTwice)
	}
}

func TestManualRuleWorks(t *testing.T) {
	text := string(read(t, manual))
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```.*?```text\n(.*?)```.*?```text\n(.*?)\n```").FindStringSubmatch(text)
	rules, err := Load(ruleFile(t, blocks[1]))
	if err != nil {
		t.Fatal(err)
	}
	findings, err := Explain(strings.NewReader(blocks[2]), Options{Rules: rules})
	if err != nil {
		t.Fatal(err)
	}
	if f := only(t, findings); f.GetSummary() != blocks[3] {
		t.Errorf("want %q, got %v", blocks[3], f)
	}
	for _, key := range ruleKeys {
		if !strings.Contains(text, "| `"+key+"` |") {
			t.Errorf("the manual lacks the key %s", key)
		}
	}
}
