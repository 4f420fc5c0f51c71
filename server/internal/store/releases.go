package store

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReleaseKeyFile is the file of the data directory that signs releases.
const ReleaseKeyFile = "release.key"

// ErrPublished is returned for a change to a release that has been published.
var ErrPublished = errors.New("a published release never changes")

// PutRelease replaces the record of that name, unless it has been published.
func (s *Store) PutRelease(release *kilnv1.Release) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		key := []byte(release.GetName())
		if earlier, err := get[kilnv1.Release](tx, releasesBucket, key); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		} else if earlier.Published() {
			return ErrPublished
		}
		return put(tx, releasesBucket, key, release)
	})
}

// Release returns the release with a name.
func (s *Store) Release(name string) (*kilnv1.Release, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.Release, error) {
		return get[kilnv1.Release](tx, releasesBucket, []byte(name))
	})
}

// Releases returns all releases, sorted by name.
func (s *Store) Releases() ([]*kilnv1.Release, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.Release, error) {
		return withPrefix[kilnv1.Release](tx, releasesBucket, nil)
	})
}
