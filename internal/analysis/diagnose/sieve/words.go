package sieve

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// maxSpellings bounds the product of alternatives that follow each other.
const maxSpellings = 48

// choice is a set of folded words, of which a text must hold one.
type choice []string

func (c choice) in(text []byte) bool {
	return slices.ContainsFunc(c, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func (c choice) shortest() int {
	if len(c) == 0 {
		return 0
	}
	return len(slices.MinFunc(c, func(a, b string) int { return len(a) - len(b) }))
}

// commonplace is how most lines of a verbose build start.
const commonplace = "libtool: compile: gcc libtool: link: "

// rarity estimates how rare a choice's words are in logs. Longer words count as rarer, except those of commonplace.
func (c choice) rarity() int {
	if slices.ContainsFunc(c, func(word string) bool { return strings.Contains(commonplace, word) }) {
		return min(2*c.shortest(), 2*gram-1) // Below every other word that can be looked up, and above those that cannot.
	}
	return 2 * c.shortest()
}

func rarest(choices []choice) choice {
	if len(choices) == 0 {
		return nil
	}
	return slices.MaxFunc(choices, func(a, b choice) int { return a.rarity() - b.rarity() })
}

// required returns choices that every match of re satisfies.
func required(re *syntax.Regexp) []choice {
	if words := spellings(re); words != nil {
		return []choice{words}
	}
	switch re.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		return requiredInSequence(re.Sub)
	case syntax.OpAlternate:
		var union choice
		for _, branch := range re.Sub {
			words := rarest(required(branch))
			if words == nil {
				return nil
			}
			union = append(union, words...)
		}
		return []choice{union}
	default:
		return nil
	}
}

func requiredInSequence(parts []*syntax.Regexp) []choice {
	var choices []choice
	run := choice{""}
	for _, part := range parts {
		words := spellings(part)
		if longer := product(run, words); longer != nil {
			run = longer
			continue
		}
		choices, run = append(choices, run), words
		if words == nil {
			choices, run = append(choices, required(part)...), choice{""}
		}
	}
	return slices.DeleteFunc(append(choices, run), func(c choice) bool { return c.shortest() == 0 })
}

// spellings returns every string that re can match, or nil if there are too many.
func spellings(re *syntax.Regexp) choice {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpWordBoundary, syntax.OpBeginText, syntax.OpEndText:
		return choice{""}
	case syntax.OpLiteral:
		// Only the case of ASCII letters is ignored in a look-up.
		if re.Flags&syntax.FoldCase != 0 && slices.Max(re.Rune) > unicode.MaxASCII {
			return nil
		}
		return choice{string(fold([]byte(string(re.Rune))))}
	case syntax.OpCapture:
		return spellings(re.Sub[0])
	case syntax.OpQuest:
		return union(choice{""}, spellings(re.Sub[0]))
	case syntax.OpConcat:
		return combine(re.Sub, product)
	case syntax.OpAlternate:
		return combine(re.Sub, union)
	default:
		return nil
	}
}

func combine(parts []*syntax.Regexp, join func(a, b choice) choice) choice {
	words := spellings(parts[0])
	for _, part := range parts[1:] {
		words = join(words, spellings(part))
	}
	return words
}

func union(a, b choice) choice {
	if a == nil || b == nil || len(a)+len(b) > maxSpellings {
		return nil
	}
	return slices.Concat(a, b)
}

func product(a, b choice) choice {
	if len(a)*len(b) > maxSpellings {
		return nil
	}
	var words choice
	for _, first := range a {
		for _, second := range b {
			words = append(words, first+second)
		}
	}
	return words
}
