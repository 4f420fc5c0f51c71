package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Filter selects builds through the index. A field that is not set matches every build.
type Filter struct {
	Owner, Recipe, Branch string
	State                 kilnv1.State
	// Fingerprint is that of an error with which one of the build's jobs has failed.
	Fingerprint string
	// Also, if set, is asked about each header that fits the rest.
	Also func(*kilnv1.Build) bool
}

func filterFor(header *kilnv1.Build) Filter {
	return Filter{Owner: header.GetOwner(), Recipe: header.GetRecipeName(), Branch: header.GetBranch(), State: header.GetState()}
}

func (f Filter) passes(header *kilnv1.Build) bool {
	has := filterFor(header)
	return cmp.Or(f.Owner, has.Owner) == has.Owner && cmp.Or(f.Recipe, has.Recipe) == has.Recipe && cmp.Or(f.Branch, has.Branch) == has.Branch &&
		cmp.Or(f.State, has.State) == has.State && (f.Also == nil || f.Also(header))
}

// prefixes returns the index key prefixes for the fields that are set. The states of unfinished builds are not in the index.
func (f Filter) prefixes() (prefixes [][]byte) {
	var state string
	if f.State.Ended() {
		state = f.State.Word()
	}
	for field, value := range []string{f.Owner, f.Recipe, f.Branch, state} {
		if digest := sha256.Sum256([]byte(value)); value != "" {
			prefixes = append(prefixes, append([]byte{byte(field)}, digest[:8]...))
		}
	}
	return prefixes
}

// indexKeys returns a build's keys in the index.
func indexKeys(header *kilnv1.Build) [][]byte {
	keys := filterFor(header).prefixes()
	for i := range keys {
		keys[i] = append(keys[i], number(header.GetId())...)
	}
	return keys
}

func addToIndex(tx *bolt.Tx, header *kilnv1.Build) (err error) {
	index := tx.Bucket(indexBucket)
	for _, key := range indexKeys(header) {
		if found, _ := index.Cursor().Seek(key); !bytes.Equal(found, key) { // A put would write its page again.
			err = errors.Join(err, index.Put(key, nil))
		}
	}
	return err
}

// idList is the keys of a bucket that are a prefix and a build's id.
type idList struct {
	cursor *bolt.Cursor
	prefix []byte
}

// below returns the greatest id that is less than limit, or 0.
func (l idList) below(limit uint64) uint64 {
	key, _ := lastBefore(l.cursor, slices.Concat(l.prefix, number(limit)))
	if len(key) != len(l.prefix)+8 || !bytes.HasPrefix(key, l.prefix) {
		return 0
	}
	return binary.BigEndian.Uint64(key[len(l.prefix):])
}

// lists returns the id lists that a build must be in to match the filter.
func (f Filter) lists(tx *bolt.Tx) (lists []idList) {
	for _, prefix := range f.prefixes() {
		lists = append(lists, idList{tx.Bucket(indexBucket).Cursor(), prefix})
	}
	if f.Fingerprint != "" && f.Recipe != "" {
		lists = append(lists, idList{tx.Bucket(failuresBucket).Cursor(), failurePrefix(f.Recipe, f.Fingerprint)})
	}
	if f.State != kilnv1.State_STATE_UNSPECIFIED && !f.State.Ended() {
		return append(lists, idList{cursor: tx.Bucket(activeBucket).Cursor()})
	} else if lists == nil {
		return []idList{{cursor: tx.Bucket(buildsBucket).Cursor()}}
	}
	return lists
}

// Builds returns up to count builds that pass a filter, going down from the id below before, and the
// id to go on from, or 0 at the end. To keep its transaction short, it may return fewer before the end.
func (s *Store) Builds(before uint64, count int, filter Filter) (builds []*kilnv1.Build, next uint64, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		lists, limit := filter.lists(tx), cmp.Or(before, math.MaxUint64)
		for examined := 0; ; examined++ {
			id, inAll := nextInLists(lists, limit)
			switch {
			case id == 0:
				return nil
			case len(builds) == count, examined == maxExamined:
				next = id + 1
				return nil
			case !inAll:
				limit = id + 1
				continue
			}
			build, err := getIfItPasses(tx, number(id), filter)
			if err != nil {
				return err
			}
			limit = id
			if build != nil {
				builds = append(builds, build)
			}
		}
	})
	return builds, next, err
}

// nextInLists returns the greatest id below limit that may be in all of the lists, or 0, and whether it is.
func nextInLists(lists []idList, limit uint64) (id uint64, inAll bool) {
	id, inAll = lists[0].below(limit), true
	for _, list := range lists[1:] {
		if other := list.below(id + 1); other != id {
			id, inAll = other, false
		}
	}
	return id, inAll
}

func getIfItPasses(tx *bolt.Tx, key []byte, filter Filter) (*kilnv1.Build, error) {
	build, err := get[kilnv1.Build](tx, buildsBucket, key)
	if err != nil {
		return nil, err
	}
	build.PinnedBy = pinnedBy(tx, key)
	if !filter.passes(build) || filter.Fingerprint != "" && !hasFailure(tx, build, filter.Fingerprint) {
		return nil, nil //nolint:nilnil // It does not.
	}
	build.Jobs, err = withPrefix[kilnv1.Job](tx, jobsBucket, key)
	return build, err
}
