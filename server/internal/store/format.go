package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/kiln/kiln/internal/disk"
)

// FormatVersion covers the database and the files beside it. docs/architecture.md describes it.
const FormatVersion = uint64(len(migrations))

// migrations has the step to each format from the one before. A new store takes them all. Never change one that is released.
var migrations = [...]func(*bolt.Tx) error{
	func(tx *bolt.Tx) error {
		return createBuckets(tx, metaBucket, buildsBucket, jobsBucket, specsBucket, sourcesBucket,
			activeBucket, requestsBucket, recipesBucket, nodesBucket, tokensBucket, failuresBucket, passesBucket)
	},
	// Format 2 has retention and an audit trail. A log can have a tail, and a build can have lost its files.
	func(tx *bolt.Tx) error {
		return errors.Join(createBuckets(tx, auditBucket, pinsBucket), tx.Bucket(metaBucket).Put(retentionKey, number(uint64(time.Now().UnixNano()))))
	},
	// Format 3 has reservations and pools. A job can wait for another build, and need devices.
	func(tx *bolt.Tx) error { return createBuckets(tx, reservationsBucket, poolsBucket) },
	// Format 4 has guards and releases. A source can have a history.
	func(tx *bolt.Tx) error { return createBuckets(tx, guardsBucket, outboxBucket, releasesBucket) },
	// Format 5 finds builds and usage without reading every build, and remembers the nodes that were revoked.
	func(tx *bolt.Tx) error {
		if err := createBuckets(tx, indexBucket, usageSumsBucket, usageBucket, revokedBucket); err != nil {
			return err
		}
		return indexAllBuilds(tx)
	},
}

func createBuckets(tx *bolt.Tx, names ...[]byte) error {
	for _, name := range names {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

// migrate takes every step after a format in one transaction, so that a crash leaves the old format or the new.
func migrate(db *bolt.DB, from uint64) error {
	return db.Update(func(tx *bolt.Tx) error {
		for _, step := range migrations[from:] {
			if err := step(tx); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, number(FormatVersion))
	})
}

func formatOf(tx *bolt.Tx) (_ uint64, err error) {
	defer recoverDamage(&err)
	meta := tx.Bucket(metaBucket)
	if meta == nil || len(meta.Get(formatKey)) != 8 {
		return 0, errors.New("this is not a kiln database; give --data another directory")
	}
	format := binary.BigEndian.Uint64(meta.Get(formatKey))
	if format > FormatVersion {
		return 0, fmt.Errorf("a newer kiln wrote it in format %d, and this one reads up to %d; upgrade kiln", format, FormatVersion)
	}
	return format, nil
}

// upgrade brings an older store to this format, and first copies its database.
func (s *Store) upgrade() error {
	format, err := view(s, formatOf)
	if err != nil || format == FormatVersion {
		return err
	}
	backup := fmt.Sprintf("%s.format-%d", s.db.Path(), format)
	if err := s.copyTo(backup); err != nil {
		return fmt.Errorf("it is left in format %d, since it cannot be backed up: %w", format, err)
	}
	s.UpgradedFrom = backup
	return migrate(s.db, format)
}

// copyTo writes the database as it is now.
func (s *Store) copyTo(path string) error {
	draft := path + ".draft"
	defer os.Remove(draft)
	err := s.db.View(func(tx *bolt.Tx) error { return tx.CopyFile(draft, 0o600) })
	if err == nil {
		err = disk.Sync(draft)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}
