package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func putEvent(tx *bolt.Tx, event *kilnv1.AuditEvent) (err error) {
	tx.Bucket(trailBucket).FillPercent = 1 // Keys only grow.
	if event.Id, err = tx.Bucket(trailBucket).NextSequence(); err != nil {
		return err
	}
	return put(tx, trailBucket, number(event.GetId()), event)
}

// TrailEvents pages through the audit trail as Builds does through builds. An empty user is everyone.
func (s *Store) TrailEvents(before uint64, count int, user string) (events []*kilnv1.AuditEvent, next uint64, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(trailBucket).Cursor()
		key, data := lastBefore(cursor, number(cmp.Or(before, math.MaxUint64)))
		for examined := 0; key != nil; key, data = cursor.Prev() {
			examined++
			if len(events) == count || examined > maxExamined {
				next = binary.BigEndian.Uint64(key) + 1
				return nil
			}
			event, err := decode[kilnv1.AuditEvent](data)
			if err != nil {
				return err
			} else if user == "" || event.GetUser() == user {
				events = append(events, event)
			}
		}
		return nil
	})
	return events, next, err
}

// RemoveTrailEvents removes the events from before a time.
func (s *Store) RemoveTrailEvents(before time.Time) error {
	for {
		old, err := view(s, func(tx *bolt.Tx) (keys [][]byte, err error) {
			cursor := tx.Bucket(trailBucket).Cursor()
			for key, data := cursor.First(); key != nil && len(keys) < maxExamined; key, data = cursor.Next() {
				if event, err := decode[kilnv1.AuditEvent](data); err != nil || !event.GetTime().AsTime().Before(before) {
					return keys, err
				}
				keys = append(keys, bytes.Clone(key))
			}
			return keys, nil
		})
		if err != nil || len(old) == 0 {
			return err
		}
		if err := s.db.Update(func(tx *bolt.Tx) error { return deleteKeys(tx, trailBucket, old) }); err != nil {
			return err
		}
	}
}

func deleteKeys(tx *bolt.Tx, bucket []byte, keys [][]byte) (err error) {
	for _, key := range keys {
		err = errors.Join(err, tx.Bucket(bucket).Delete(key))
	}
	return err
}
