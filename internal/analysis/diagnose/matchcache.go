package diagnose

import "hash/maphash"

const (
	matchCacheSlots = 512
	maxCachedLength = 256
)

// matchCache caches which rule matched recent lines. A recursive build prints the same lines in every directory, and a line that
// passes the sieve costs as much as twenty that do not.
type matchCache struct {
	rules *Rules
	seed  maphash.Seed
	slots [matchCacheSlots]struct {
		text  string
		match *match
	}
}

func newMatchCache(rules *Rules) *matchCache {
	return &matchCache{rules: rules, seed: maphash.MakeSeed()}
}

// find returns the match of a line that no parser knows, or nil.
func (m *matchCache) find(text string) *match {
	if len(text) > maxCachedLength {
		return m.rules.find(text, text, fromAnywhere)
	}
	slot := &m.slots[maphash.String(m.seed, text)%matchCacheSlots]
	if slot.text != text {
		slot.text, slot.match = text, m.rules.find(text, text, fromAnywhere)
	}
	return slot.match
}
