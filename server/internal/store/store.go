// Package store keeps the coordinator's records in bbolt, and its logs in files.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"
)

// ErrNotFound is returned for a record that the store does not have.
var ErrNotFound = errors.New("no such record")

// The buckets. Values are messages of package kiln.v1, and numbers in keys are big-endian.
var (
	metaBucket     = []byte("meta")        // formatKey → the format
	buildsBucket   = []byte("builds")      // id → Build, without its jobs
	jobsBucket     = []byte("jobs")        // id, index → Job
	specsBucket    = []byte("specs")       // id, target → JobSpec
	sourcesBucket  = []byte("sources")     // id → Source
	activeBucket   = []byte("active")      // id of each build that has not ended
	requestsBucket = []byte("idempotency") // owner, NUL, key → id
	recipesBucket  = []byte("recipes")     // name, NUL, revision → Recipe
	nodesBucket    = []byte("nodes")       // name → Node
	tokensBucket   = []byte("tokens")      // SHA-256 of the secret → Token
	failuresBucket = []byte("failures")    // recipe, NUL, fingerprint, NUL, id of each build that had it
	passesBucket   = []byte("passes")      // workspace → id, index of the last job that compiled and passed there
	pinsBucket     = []byte("pins")        // id → the user who pinned it
	trailBucket    = []byte("audit")       // id → AuditEvent

	reservationsBucket = []byte("reservations") // id → Reservation
	poolsBucket        = []byte("pools")        // name → Pool
	guardsBucket       = []byte("guards")       // name → a guard, with what it has seen
	outboxBucket       = []byte("outbox")       // statuses and notifications that have yet to be delivered
	releasesBucket     = []byte("releases")     // name → Release

	indexBucket     = []byte("index")      // field, hash of its value, id: the builds by owner, recipe, branch and final state
	usageSumsBucket = []byte("usage-sums") // day, user, NUL, node, NUL → Usage of the attempts that ended on that day
	usageBucket     = []byte("usage")      // the same, id, index, attempt → Usage of one
	secretsBucket   = []byte("secrets")    // owner, NUL, name → SecretRecord
	imagesBucket    = []byte("images")     // id → Image
	revokedBucket   = []byte("revoked")    // SHA-256 of the secret of each node's credential that was revoked

	formatKey = []byte("format")
)

// Store is safe for concurrent use. Each method that writes returns when its change is on disk.
type Store struct {
	// UpgradedFrom is the copy of the database that Open made before it migrated the store, or "".
	UpgradedFrom string

	db  *bolt.DB
	dir string
	// durableDirs has the directories of logs whose own entries are known to be on disk.
	durableDirs sync.Map
	// logSyncs has a token for each log that is being synced.
	logSyncs chan struct{}
}

// Close waits for transactions that are under way.
func (s *Store) Close() error { return s.db.Close() }

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// record is a pointer to a message.
type record[M any] interface {
	*M
	proto.Message
}

func put(tx *bolt.Tx, bucket, key []byte, value proto.Message) error {
	data, err := proto.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Bucket(bucket).Put(key, data)
}

func get[M any, R record[M]](tx *bolt.Tx, bucket, key []byte) (R, error) {
	data := tx.Bucket(bucket).Get(key)
	if data == nil {
		return nil, ErrNotFound
	}
	return decode[M, R](data)
}

func decode[M any, R record[M]](data []byte) (R, error) {
	value := R(new(M))
	return value, proto.Unmarshal(data, value)
}

// withPrefix returns the records whose keys start with prefix, in the order of their keys.
func withPrefix[M any, R record[M]](tx *bolt.Tx, bucket, prefix []byte) ([]R, error) {
	var records []R
	cursor := tx.Bucket(bucket).Cursor()
	for key, data := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, data = cursor.Next() {
		value, err := decode[M, R](data)
		if err != nil {
			return nil, err
		}
		records = append(records, value)
	}
	return records, nil
}

// maxExamined keeps a transaction that pages through records short.
const maxExamined = 10_000

// lastBefore moves a cursor to the greatest key that is less than limit.
func lastBefore(cursor *bolt.Cursor, limit []byte) (key, data []byte) {
	if next, _ := cursor.Seek(limit); next == nil {
		return cursor.Last()
	}
	return cursor.Prev()
}

// view returns what a read-only transaction found.
func view[T any](s *Store, read func(*bolt.Tx) (T, error)) (result T, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		result, err = read(tx)
		return err
	})
	return result, err
}
