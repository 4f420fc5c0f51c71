package secrets

import (
	"bytes"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// The rules are those that gitleaks maintains. Its own detector would compile them all at each start, and
// bring its whole command line along, so they are applied here: each only around its keywords.

// rule has the keys of gitleaks.toml.
type rule struct {
	ID, Regex, Path string
	SecretGroup     int
	Entropy         float64
	Keywords        []string
	Allowlists      []allowlist
}

// allowlist describes matches that are no secrets.
type allowlist struct {
	Regexes, Stopwords []string
	// RegexTarget is "match" or "line", or empty for the secret itself.
	RegexTarget string
}

type ruleSet struct {
	Rules     []rule
	Allowlist allowlist

	keywords *ahocorasick.Trie
	// byKeyword has indexes into Rules.
	byKeyword map[string][]int
}

var gitleaks = sync.OnceValue(func() *ruleSet {
	s := &ruleSet{byKeyword: map[string][]int{}}
	if err := toml.Unmarshal([]byte(config.DefaultConfig), s); err != nil {
		panic(err) // It is compiled in.
	}
	builder := ahocorasick.NewTrieBuilder()
	for i, r := range s.Rules {
		for _, keyword := range r.Keywords {
			keyword = strings.ToLower(keyword)
			s.byKeyword[keyword] = append(s.byKeyword[keyword], i)
			builder.AddString(keyword)
		}
	}
	s.keywords = builder.Build()
	return s
})

// settingsExtensions mark configuration files. Only there does a random value of a "key" or a "password" count as a secret; in
// code, most are not.
var settingsExtensions = []string{".json", ".yaml", ".yml", ".toml", ".ini", ".conf", ".properties", ".tfvars"}

func (r rule) appliesTo(name string) bool {
	switch r.ID {
	case "private-key": // This rule also matches code that reads such a key, so ownRules replaces it.
		return false
	case "generic-api-key":
		return slices.Contains(settingsExtensions, path.Ext(name))
	}
	return r.Path == "" || compiled(r.Path).MatchString(name)
}

// span is a part of a text.
type span struct{ start, end int }

func (s *ruleSet) find(name string, text []byte) bool {
	for i, spans := range s.candidates(text) {
		r := s.Rules[i]
		if r.appliesTo(name) && slices.ContainsFunc(spans, func(at span) bool { return s.hasSecret(r, text[at.start:at.end]) }) {
			return true
		}
	}
	return false
}

// candidates returns, by rule, the parts of a text that lie around its keywords.
func (s *ruleSet) candidates(text []byte) map[int][]span {
	const before, after = 128, 512
	lower := slices.Clone(text)
	for i, b := range lower { // bytes.ToLower could change the offsets.
		if 'A' <= b && b <= 'Z' {
			lower[i] = b + 'a' - 'A'
		}
	}
	found := map[int][]span{}
	s.keywords.Walk(lower, func(last, length, _ int64) bool {
		at := span{max(0, int(last-length)-before), min(len(text), int(last)+after)}
		if rest := bytes.IndexAny(text[at.end:], " \n"); rest >= 0 && rest < 8*after { // A token such as a JWT can be long.
			at.end += rest
		}
		for _, i := range s.byKeyword[string(lower[last+1-length:last+1])] {
			if spans := found[i]; len(spans) > 0 && spans[len(spans)-1].end >= at.start {
				spans[len(spans)-1].end = max(spans[len(spans)-1].end, at.end)
			} else {
				found[i] = append(spans, at)
			}
		}
		return true
	})
	return found
}

func (s *ruleSet) hasSecret(r rule, text []byte) bool {
	for _, groups := range compiled(r.Regex).FindAllSubmatch(text, -1) {
		match, secret := groups[0], groups[r.SecretGroup]
		if first := slices.IndexFunc(groups[1:], func(group []byte) bool { return len(group) > 0 }); r.SecretGroup == 0 && first >= 0 {
			secret = groups[1+first]
		}
		allows := func(a allowlist) bool { return a.allows(match, secret) }
		if entropy(secret) > r.Entropy && !allows(s.Allowlist) && !slices.ContainsFunc(r.Allowlists, allows) {
			return true
		}
	}
	return false
}

func (a allowlist) allows(match, secret []byte) bool {
	target := secret
	if a.RegexTarget != "" {
		target = match
	}
	lower := strings.ToLower(string(secret))
	return slices.ContainsFunc(a.Regexes, func(pattern string) bool { return compiled(pattern).Match(target) }) ||
		slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
}

// entropy returns the Shannon entropy of text, in bits per byte.
func entropy(text []byte) (bits float64) {
	var counts [256]float64
	for _, b := range text {
		counts[b]++
	}
	for _, count := range counts {
		if share := count / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

var patterns = struct {
	sync.Mutex
	byText map[string]*regexp.Regexp
}{byText: map[string]*regexp.Regexp{}}

// compiled compiles a pattern at its first use. Most are never needed.
func compiled(pattern string) *regexp.Regexp {
	patterns.Lock()
	defer patterns.Unlock()
	if patterns.byText[pattern] == nil {
		patterns.byText[pattern] = regexp.MustCompile(pattern)
	}
	return patterns.byText[pattern]
}
