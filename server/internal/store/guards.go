package store

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Guards returns every guard, by name.
func (s *Store) Guards() ([]*kilnv1.GuardRecord, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.GuardRecord, error) {
		return withPrefix[kilnv1.GuardRecord](tx, guardsBucket, nil)
	})
}

// SaveGuard adds or replaces a guard, and queues its deliveries in the same commit.
func (s *Store) SaveGuard(record *kilnv1.GuardRecord, deliveries []*kilnv1.Delivery) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(put(tx, guardsBucket, []byte(record.GetGuard().GetName()), record), queue(tx, deliveries))
	})
}

// RemoveGuard forgets a guard, its secrets and the deliveries that were given up, and queues its last ones.
func (s *Store) RemoveGuard(name string, last []*kilnv1.Delivery) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		deliveries, err := deliveriesOf(tx, name)
		for _, d := range deliveries {
			if d.GetGivenUp() {
				err = errors.Join(err, tx.Bucket(outboxBucket).Delete(deliveryKey(d)))
			}
		}
		return errors.Join(err, tx.Bucket(guardsBucket).Delete([]byte(name)), removeSecrets(tx, kilnv1.GuardOwner(name)), queue(tx, last))
	})
}
