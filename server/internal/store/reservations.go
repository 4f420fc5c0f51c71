package store

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func putReservation(tx *bolt.Tx, r *kilnv1.Reservation) error {
	bucket := tx.Bucket(reservationsBucket)
	return errors.Join(bucket.SetSequence(max(bucket.Sequence(), r.GetId())), put(tx, reservationsBucket, number(r.GetId()), r))
}

// Reservations returns all reservations, including ended ones, and the last id that was given out.
func (s *Store) Reservations() (all []*kilnv1.Reservation, lastID uint64, err error) {
	err = s.db.View(func(tx *bolt.Tx) (err error) {
		lastID = tx.Bucket(reservationsBucket).Sequence()
		all, err = withPrefix[kilnv1.Reservation](tx, reservationsBucket, nil)
		return err
	})
	return all, lastID, err
}

// RemoveReservations removes the reservations that ended before a time.
func (s *Store) RemoveReservations(before time.Time) error {
	all, _, err := s.Reservations()
	var old [][]byte
	for _, r := range all {
		if r.GetEndsAt().AsTime().Before(before) {
			old = append(old, number(r.GetId()))
		}
	}
	if err != nil || len(old) == 0 {
		return err
	}
	return s.db.Update(func(tx *bolt.Tx) error { return deleteKeys(tx, reservationsBucket, old) })
}
