// Package sieve tells in one pass over a line which of many regular expressions could match it.
package sieve

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"slices"
)

// gram is the number of bytes by which a word is looked up.
const gram = 4

// Sieve is immutable, and safe for concurrent use.
type Sieve struct {
	slots   [1 << 16]uint16 // By the hash of a gram: an index into buckets, where 0 is empty.
	buckets [][]trigger
	needs   [][]choice // By pattern.
	always  []int      // Patterns with no word long enough to look up.
}

type trigger struct {
	word    string
	offset  int // Of the gram by which it is looked up.
	pattern int
}

// New returns a sieve for patterns.
func New(patterns []string) *Sieve {
	s := &Sieve{buckets: make([][]trigger, 1), needs: make([][]choice, len(patterns))}
	var triggers []trigger
	for i, pattern := range patterns {
		if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			s.needs[i] = required(tree)
		}
		words := rarest(s.needs[i])
		if words.shortest() < gram {
			s.always = append(s.always, i)
			continue
		}
		for _, word := range words {
			triggers = append(triggers, trigger{word: word, pattern: i})
		}
	}
	s.index(triggers)
	return s
}

// index files each word under its rarest gram. A gram that is common in the patterns is common in logs too.
func (s *Sieve) index(triggers []trigger) {
	uses := make([]int32, len(s.slots))
	for _, t := range triggers {
		for word := []byte(t.word); len(word) >= gram; word = word[1:] {
			uses[hash(word)]++
		}
	}
	for _, t := range triggers {
		word := []byte(t.word)
		for at := range len(word) - gram + 1 {
			if uses[hash(word[at:])] < uses[hash(word[t.offset:])] {
				t.offset = at
			}
		}
		slot := &s.slots[hash(word[t.offset:])]
		if *slot == 0 {
			*slot = uint16(len(s.buckets))
			s.buckets = append(s.buckets, nil)
		}
		s.buckets[*slot] = append(s.buckets[*slot], t)
	}
}

// Unfiltered returns the patterns that have no word to look for, and so slow every line down.
func (s *Sieve) Unfiltered() []int { return slices.Clone(s.always) }

// Candidates returns, in order, the indexes of the patterns that may match a line.
// It misses none, except where a pattern that ignores case matches an ASCII letter with one that is not.
func (s *Sieve) Candidates(line string) []int {
	var room [256]byte
	text := fold(append(room[:0], line...))
	found := slices.Clone(s.always)
	for at := range len(text) - gram + 1 {
		slot := s.slots[hash(text[at:])]
		if slot == 0 {
			continue
		}
		for _, t := range s.buckets[slot] {
			if at >= t.offset && bytes.HasPrefix(text[at-t.offset:], []byte(t.word)) && !slices.Contains(found, t.pattern) {
				found = append(found, t.pattern)
			}
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(found, func(pattern int) bool {
		return slices.ContainsFunc(s.needs[pattern], func(c choice) bool { return !c.in(text) })
	})
}

func hash(text []byte) uint16 {
	return uint16(binary.LittleEndian.Uint32(text) * 2654435761 >> 16)
}

// fold lowers the case of text in place, by setting one bit in every byte. That also merges some other bytes, which only lets
// more lines through.
func fold(text []byte) []byte {
	const lower = 0x2020202020202020
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|lower)
	}
	for i := range rest {
		rest[i] |= lower & 0xff
	}
	return text
}
