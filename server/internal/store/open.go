package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/kiln/kiln/internal/disk"
)

// DatabaseFile is in the store's directory.
const DatabaseFile = "kiln.db"

// Open opens the store in dir, or creates it, and brings it to this version's format.
func Open(dir string) (*Store, error) {
	if name := disk.NetworkFileSystem(dir); name != "" {
		return nil, fmt.Errorf("%s is on %s, where the database is not safe; give --data a directory on a local disk", dir, name)
	}
	path := filepath.Join(dir, DatabaseFile)
	if !disk.Exists(path) {
		// A new database would know none of the files, and have them pruned.
		if shards, _ := filepath.Glob(dir + "/blobs/??"); len(shards) > 0 || disk.Exists(dir+"/logs") {
			return nil, fmt.Errorf("%s has blobs or logs, but no %s; put that back, or restore a backup into an empty directory", dir, DatabaseFile)
		}
		if err := create(path); err != nil {
			return nil, fmt.Errorf("creating %s: %w", path, err)
		}
	}
	s, err := OpenWithoutUpgrade(dir)
	if err != nil {
		return nil, err
	}
	if err := s.upgrade(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	_ = os.Remove(path + snapshotSuffix) // A crash may have left one.
	return s, nil
}

// OpenWithoutUpgrade opens an existing store in any format that this version can read. It is for checking and compacting.
func OpenWithoutUpgrade(dir string) (*Store, error) {
	return openFile(dir, filepath.Join(dir, DatabaseFile))
}

func openFile(dir, path string) (*Store, error) {
	before, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s holds no store: %w", dir, err)
	}
	db, err := openDB(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another coordinator is using %s; stop it first, or give --data another directory", dir)
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s := &Store{db: db, dir: dir, logSyncs: make(chan struct{}, maxLogSyncs)}
	if locked, err := os.Stat(path); err != nil || !os.SameFile(before, locked) {
		return nil, errors.Join(fmt.Errorf("%s was being compacted; try again", path), db.Close())
	}
	if _, err := view(s, formatOf); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return s, nil
}

func openDB(path string) (db *bolt.DB, err error) {
	defer recoverDamage(&err)
	return bolt.Open(path, 0o600, &bolt.Options{
		Timeout:         time.Second,
		PageSize:        4096,    // A host with 64 KiB pages would write that much for each small record.
		InitialMmapSize: 1 << 30, // Growing the map waits for every reader.
		FreelistType:    bolt.FreelistMapType,
	})
}

// recoverDamage is deferred where bbolt may meet a damaged page, at which it panics.
func recoverDamage(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("the database is damaged (%v); restore a backup", problem)
	}
}

// create makes the database under another name first: one that is cut off while it is created is corrupt.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	_ = os.Remove(draft)
	defer os.Remove(draft)
	db, err := openDB(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(createFirstFormat), migrate(db, firstFormat), db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace what another coordinator has just made.
	if err := os.Link(draft, path); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}

const snapshotSuffix = ".snapshot"

// WithSnapshot gives use the store as it is now, in a copy of the database: a long read of the
// original would hold up its writers. Logs are not copied. Calls must not overlap.
func (s *Store) WithSnapshot(use func(*Store) error) error {
	path := s.db.Path() + snapshotSuffix
	defer os.Remove(path)
	if err := s.copyTo(path); err != nil {
		return fmt.Errorf("copying the database: %w", err)
	}
	snapshot, err := openFile(s.dir, path)
	if err != nil {
		return err
	}
	return errors.Join(use(snapshot), snapshot.Close())
}

// Path returns the database's file.
func (s *Store) Path() string { return s.db.Path() }

// Compact rewrites the database of the store in dir without its free pages, and returns its sizes.
func Compact(dir string) (before, after int64, err error) {
	s, err := OpenWithoutUpgrade(dir)
	if err != nil {
		return 0, 0, err
	}
	defer s.Close() // Its lock keeps a coordinator out until the new file is in place.
	draft := s.Path() + ".compact"
	_ = os.Remove(draft)
	defer os.Remove(draft)
	var old syscall.Stat_t
	if err := errors.Join(syscall.Stat(s.Path(), &old), s.compactInto(draft)); err != nil {
		return 0, 0, err
	}
	compacted, err := disk.Lstat(draft)
	// root may do this for the coordinator's user.
	if err := errors.Join(err, os.Chown(draft, int(old.Uid), int(old.Gid))); err != nil {
		return 0, 0, err
	}
	if err := os.Rename(draft, s.Path()); err != nil {
		return 0, 0, err
	}
	return old.Size, compacted.Size, disk.Sync(dir)
}

func (s *Store) compactInto(path string) (err error) {
	defer recoverDamage(&err)
	const bytesPerCommit = 64 << 20
	compacted, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: s.db.Info().PageSize, NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(bolt.Compact(compacted, s.db, bytesPerCommit), compacted.Close())
}

// SkipBuildIDs makes the database at path skip the next count build ids.
func SkipBuildIDs(path string, count uint64) (err error) {
	s, err := openFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	defer s.Close()
	defer recoverDamage(&err)
	return s.db.Update(func(tx *bolt.Tx) error {
		builds := tx.Bucket(buildsBucket)
		return builds.SetSequence(builds.Sequence() + count)
	})
}
