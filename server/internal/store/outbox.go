package store

import (
	"cmp"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func deliveryKey(d *kilnv1.Delivery) []byte { return []byte(d.GetGuard() + "\x00" + d.GetKey()) }

// queue adds deliveries to the outbox. Each replaces any delivery with the same key, and inherits its rate-limit pause.
func queue(tx *bolt.Tx, deliveries []*kilnv1.Delivery) (err error) {
	for _, d := range deliveries {
		if older, _ := get[kilnv1.Delivery](tx, outboxBucket, deliveryKey(d)); older.GetThrottled() && older.GetSecret() == d.GetSecret() {
			d.Throttled, d.RetryAt, d.LastError = true, older.GetRetryAt(), older.GetLastError()
		}
		if d.Serial, err = tx.Bucket(outboxBucket).NextSequence(); err != nil {
			return err
		} else if err := put(tx, outboxBucket, deliveryKey(d), d); err != nil {
			return err
		}
	}
	return nil
}

func deliveriesOf(tx *bolt.Tx, guard string) ([]*kilnv1.Delivery, error) {
	if guard != "" {
		guard += "\x00"
	}
	deliveries, err := withPrefix[kilnv1.Delivery](tx, outboxBucket, []byte(guard))
	slices.SortFunc(deliveries, func(a, b *kilnv1.Delivery) int { return cmp.Compare(a.GetSerial(), b.GetSerial()) })
	return deliveries, err
}

// Deliveries returns a guard's part of the outbox, or for "" all of it, the oldest first.
func (s *Store) Deliveries(guard string) ([]*kilnv1.Delivery, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.Delivery, error) { return deliveriesOf(tx, guard) })
}

// Newest returns a delivery as it is now, or the one that has replaced it.
func (s *Store) Newest(d *kilnv1.Delivery) (*kilnv1.Delivery, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.Delivery, error) {
		return get[kilnv1.Delivery](tx, outboxBucket, deliveryKey(d))
	})
}

// RemoveDelivery removes a delivery, unless a newer one has replaced it.
func (s *Store) RemoveDelivery(d *kilnv1.Delivery) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		if stored, _ := get[kilnv1.Delivery](tx, outboxBucket, deliveryKey(d)); stored.GetSerial() != d.GetSerial() {
			return nil
		}
		return tx.Bucket(outboxBucket).Delete(deliveryKey(d))
	})
}

// SaveFailedDelivery records a failed try. If a newer delivery has replaced this one, it inherits only the pause.
func (s *Store) SaveFailedDelivery(d *kilnv1.Delivery) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		stored, err := get[kilnv1.Delivery](tx, outboxBucket, deliveryKey(d))
		switch {
		case errors.Is(err, ErrNotFound):
			return nil
		case err != nil:
			return err
		case stored.GetSerial() == d.GetSerial():
			stored = d
		case d.GetThrottled():
			stored.Throttled, stored.RetryAt, stored.LastError = true, d.GetRetryAt(), d.GetLastError()
		}
		return put(tx, outboxBucket, deliveryKey(d), stored)
	})
}
