package diagnose

import "hash/maphash"

const (
	memoSlots     = 512
	maxMemoLength = 256
)

// memo caches which rule matched recent lines. A recursive build prints the same lines in every directory, and a line that
// passes the sieve costs as much as twenty that do not.
type memo struct {
	rules *Rules
	seed  maphash.Seed
	slots [memoSlots]struct {
		text  string
		match *match
	}
}

func newMemo(rules *Rules) *memo { return &memo{rules: rules, seed: maphash.MakeSeed()} }

// find returns the match of a line that no parser knows, or nil.
func (m *memo) find(text string) *match {
	if len(text) > maxMemoLength {
		return m.rules.find(text, text, fromAnywhere)
	}
	slot := &m.slots[maphash.String(m.seed, text)%memoSlots]
	if slot.text != text {
		slot.text, slot.match = text, m.rules.find(text, text, fromAnywhere)
	}
	return slot.match
}
