package recipe

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v4"
)

// scalar returns a value as it was typed: 12.10 stays 12.10.
func scalar(p pair) (string, error) {
	switch {
	case p.value.Kind != yaml.ScalarNode:
		return "", at(p.value, "%s takes one value, not a list or a map; if that is its text, quote it", p.key.Value)
	case p.value.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(p.value.Tag, "!!"):
		return "", at(p.value, "YAML takes a leading ! for a tag; quote the value of %s", p.key.Value)
	case strings.ContainsRune(p.value.Value, 0):
		return "", at(p.value, "%s holds a NUL character; remove it", p.key.Value)
	}
	return p.value.Value, nil
}

func checkedScalar(p pair, check func(string) error) (string, error) {
	text, err := scalar(p)
	if err != nil || isNull(p.value) {
		return "", err
	}
	if err := check(text); err != nil {
		return "", at(p.value, "%s: %v", p.key.Value, err)
	}
	return text, nil
}

func boolean(p pair) (bool, error) {
	switch strings.ToLower(p.value.Value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, at(p.value, "%s must be true or false", p.key.Value)
}

func duration(p pair) (time.Duration, error) {
	d, err := time.ParseDuration(durationUnits.Replace(strings.ToLower(p.value.Value)))
	if err != nil || d <= 0 {
		return 0, at(p.value, "%s must be a time with its unit, like 90s, 45m or 1h30m", p.key.Value)
	}
	return d, nil
}

var durationUnits = strings.NewReplacer(" ", "", "hours", "h", "hour", "h", "minutes", "m", "minute", "m",
	"mins", "m", "min", "m", "seconds", "s", "second", "s", "secs", "s", "sec", "s")

// size reads a size. It requires a unit, since 16 means bytes to one tool and megabytes to Slurm. G and GB mean GiB, as usual for memory.
func size(p pair) (int64, error) {
	const smallest, largest = 1 << 20, 1 << 50
	bytes, err := humanize.ParseBytes(sizeUnit.ReplaceAllString(p.value.Value, "${1}iB"))
	if err != nil || bytes < smallest || bytes > largest || !sizeUnit.MatchString(p.value.Value) {
		return 0, at(p.value, "%s must be a size with its unit, like 512MiB or 16GiB", p.key.Value)
	}
	return int64(bytes), nil
}

var sizeUnit = regexp.MustCompile(`(?i)([kmgt])i?b?$`)

// items returns the scalars of a list. A single scalar counts as a list of one.
func items(p pair) ([]*yaml.Node, error) {
	nodes := []*yaml.Node{}
	for _, node := range flatten(p.value) {
		if node.Kind != yaml.ScalarNode {
			return nil, at(node, "%s takes a list of text, and this is a map; quote text that holds a colon and a space", p.key.Value)
		}
		if _, err := scalar(pair{p.key, node}); err != nil {
			return nil, err
		}
		if !isNull(node) || node.Value != "" && node != p.value {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// names is like items, but also splits a single scalar at spaces and commas.
func names(p pair) ([]*yaml.Node, error) {
	nodes, err := items(p)
	words := []*yaml.Node{}
	for _, node := range nodes {
		for word := range strings.FieldsFuncSeq(node.Value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			words = append(words, textNode(word, node.Line))
		}
	}
	return words, err
}

// words is like items, but also splits a single scalar as a shell would.
func words(p pair) ([]string, error) {
	nodes, err := items(p)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	if p.value.Kind == yaml.ScalarNode {
		// In a folded or plain scalar, YAML has made a space of the newline after a backslash.
		split, err := shellquote.Split(foldedContinuation.ReplaceAllString(p.value.Value, " "))
		if err != nil {
			return nil, at(p.value, "%s: %v; close the quote, or write a list", p.key.Value, strings.ToLower(err.Error()))
		}
		return split, nil
	}
	for i := 1; i < len(nodes); i++ {
		if wasCutAtComma(nodes[i-1], nodes[i]) {
			return nil, cutAtComma(nodes[i], nodes[i-1].Value+","+nodes[i].Value)
		}
	}
	return values(nodes), nil
}

// patterns is like words, for globs of relative paths.
func patterns(p pair) ([]string, error) { return checkedPatterns(p, checkInsideTree) }

func checkedPatterns(p pair, checkPlace func(string) error) ([]string, error) {
	globs, err := words(p)
	for i, glob := range globs {
		if err := checkPlace(glob); err != nil {
			return nil, at(p.value, "%s: %v", p.key.Value, err)
		}
		globs[i] = path.Clean(glob)
		if !doublestar.ValidatePattern(globs[i]) {
			return nil, at(p.value, "%s: %q is not a pattern; close its [ or {", p.key.Value, glob)
		} else if err := CheckPatternCost(globs[i]); err != nil {
			return nil, at(p.value, "%s: %v", p.key.Value, err)
		}
	}
	const maxPatterns = 256
	if len(globs) > maxPatterns {
		return nil, at(p.value, "%s is past the limit of %d patterns; name directories, or use wildcards", p.key.Value, maxPatterns)
	}
	return globs, err
}

// CheckPatternCost refuses a glob whose matching could take for ever. Each ** and each {a,b} multiplies the work.
func CheckPatternCost(glob string) error {
	const maxDeepWildcards, maxAlternatives = 3, 256
	alternatives := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		alternatives = min(maxAlternatives+1, alternatives*(1+strings.Count(group, ",")))
	}
	if alternatives > maxAlternatives || strings.Count(glob, "**") > maxDeepWildcards {
		return fmt.Errorf("%.80q is past the limit of %d times ** or %d alternatives; write a simpler pattern", glob, maxDeepWildcards, maxAlternatives)
	}
	return nil
}

var (
	foldedContinuation = regexp.MustCompile(`\s\\\s+`)
	wholeArgument      = regexp.MustCompile(`^(--|(-D)?[A-Z_][A-Za-z0-9_]*(:[A-Z]+)?=|-D\w+=)`)
	passesFlagsOn      = regexp.MustCompile(`-W[alp]$`)
)

// wasCutAtComma reports whether two items of a [list] were meant as one, like --with-tls=cuda,nccl.
func wasCutAtComma(first, second *yaml.Node) bool {
	if first.Style != 0 || second.Style != 0 || first.Line != second.Line || !strings.Contains(first.Value, "=") {
		return false
	}
	if passesFlagsOn.MatchString(first.Value) {
		return true
	}
	if wholeArgument.MatchString(second.Value) {
		return false
	}
	adjacent := second.Column == first.Column+utf8.RuneCountInString(first.Value)+1
	return adjacent || strings.HasPrefix(first.Value, "--") && !strings.HasPrefix(second.Value, "-") && !strings.Contains(second.Value, "=")
}

func cutAtComma(node *yaml.Node, whole string) error {
	return at(node, "YAML cuts %s in two at the comma; quote it: %q (or quote each part, if they are two)", whole, whole)
}

func values(nodes []*yaml.Node) []string {
	texts := make([]string, len(nodes))
	for i, node := range nodes {
		texts[i] = node.Value
	}
	return texts
}

// assignments returns the pairs of a map of scalars, which may also be written as a list of NAME=VALUE.
func assignments(p pair) ([]pair, error) {
	if p.value.Kind != yaml.MappingNode && !isNull(p.value) {
		return listedAssignments(p)
	}
	pairs, err := mapping(p.value, p.key.Value)
	for i, entry := range pairs {
		if _, err := scalar(entry); err != nil {
			return nil, err
		}
		// {LDFLAGS: -Wl,-z} has a second key with no value.
		if i > 0 && entry.value.Value == "" && isNull(entry.value) && entry.key.Line == pairs[i-1].value.Line && pairs[i-1].value.Style == 0 {
			return nil, cutAtComma(entry.key, pairs[i-1].value.Value+","+entry.key.Value)
		}
	}
	return pairs, err
}

func listedAssignments(p pair) ([]pair, error) {
	texts, err := words(p)
	var pairs []pair
	for _, text := range texts {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return nil, at(p.value, "%s must be a map, written as name: value, and %q has no value", p.key.Value, text)
		}
		pairs = append(pairs, pair{textNode(name, p.value.Line), textNode(value, p.value.Line)})
	}
	return pairs, err
}

func textNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}
