package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// FormatVersion covers the database and the files beside it. docs/architecture.md describes it.
const FormatVersion = firstFormat + uint64(len(migrations))

// firstFormat is the format of the first release.
const firstFormat = 4

// migrations holds the step to each later format. A new store runs them all. Never change a released step.
var migrations = [...]func(*bolt.Tx) error{
	// Format 5 finds builds and usage without reading every build, remembers the nodes that were revoked, and has images and secrets.
	// Its jobs no longer name the capabilities that every agent has.
	func(tx *bolt.Tx) error {
		if err := createBuckets(tx, indexBucket, usageSumsBucket, usageBucket, revokedBucket, imagesBucket, secretsBucket); err != nil {
			return err
		}
		return errors.Join(indexAllBuilds(tx), dropUniversalCapabilities(tx))
	},
}

func createFirstFormat(tx *bolt.Tx) error {
	return createBuckets(tx, metaBucket, buildsBucket, jobsBucket, specsBucket, sourcesBucket, activeBucket, requestsBucket,
		recipesBucket, nodesBucket, tokensBucket, failuresBucket, passesBucket, trailBucket, pinsBucket,
		reservationsBucket, poolsBucket, guardsBucket, outboxBucket, releasesBucket)
}

// dropUniversalCapabilities lets stored jobs run, and be retried, on agents that no longer report these capabilities.
func dropUniversalCapabilities(tx *bolt.Tx) error {
	universal := []string{"compiler", "history", "memory", "shell", "uses"}
	changed := map[string][]byte{}
	err := tx.Bucket(jobsBucket).ForEach(func(key, data []byte) error {
		job, err := decode[kilnv1.Job](data)
		before := job.GetRequirements().GetCapabilities()
		after := slices.DeleteFunc(slices.Clone(before), func(c string) bool { return slices.Contains(universal, c) })
		if err != nil || len(after) == len(before) {
			return err
		}
		job.UsesMissing = slices.Contains(before, "uses") && len(job.GetUses()) == 0
		job.Requirements.Capabilities = after
		changed[string(key)], err = proto.Marshal(job)
		return err
	})
	return errors.Join(err, putInOrder(tx, jobsBucket, changed))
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
		for _, step := range migrations[from-firstFormat:] {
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
	if format < firstFormat {
		return 0, fmt.Errorf("it has format %d, which no release of kiln wrote; give --data another directory", format)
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
