package diagnose

import (
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

var (
	// filler matches the words that stand around the name of a dependency.
	filler = lazyPattern(`(?i)^(?:an?|the|any|your|some|all|one|of|for|to|required|requested|necessary|needed|working|usable|suitable|viable|valid|` +
		`functional|functioning|complete|compatible|appropriate|acceptable|proper|correct|supported|recent|installed|external|system|static|shared|` +
		`development|set|copy|version|install(?:ation)?|implementation|librar(?:y|ies)|headers?|files?|packages?|dependency|support|path|location|directory)$`)
	// connective matches the words that end such a phrase.
	connective = lazyPattern(`(?i)^(?:is|are|was|were|be|not|no|in|on|at|by|with|and|or|but|that|which|it|please|could|can(?:not|'t)?|unable|failed|did|` +
		`find|locate|detect|found|missing|check|test|error|must|does|you)$`)
	featureOption = lazyPattern(`--(?:with|enable)-([\w-]+)`)
)

// subject returns what a rule has captured, or the name near it if that is a word such as "installation".
func (e *event) subject() string {
	word, at := e.group("subject")
	if e.rule.kind != finding.DependencyMissing && e.rule.kind != finding.DependencyVersion || !filler().MatchString(word) ||
		e.role != roleVague && e.role != roleHint || at > 0 && strings.IndexByte(`'"`, e.text[at-1]) >= 0 {
		return word
	}
	before := strings.Fields(e.text[:at])
	slices.Reverse(before)
	for _, words := range [][]string{strings.Fields(e.text[at:]), before} {
		if name := firstName(words); name != "" {
			return name
		}
	}
	if m := featureOption().FindStringSubmatch(e.text); m != nil {
		return m[1]
	}
	return clip(e.sentence(), 80)
}

// firstName returns the first word of a phrase that is no filler.
func firstName(words []string) string {
	for _, word := range words {
		switch name := strings.Trim(word, `'"().,:;!*`); {
		case connective().MatchString(name):
			return ""
		case name != "" && !filler().MatchString(name):
			return name
		case strings.HasSuffix(word, "."):
			return ""
		}
	}
	return ""
}
