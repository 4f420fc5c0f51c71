package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// failurePrefix returns the key prefix for a failure. It bounds the agent's fingerprint, because keys have a size limit.
func failurePrefix(recipe, fingerprint string) []byte {
	return fmt.Appendf(nil, "%s\x00%.64s\x00", recipe, fingerprint)
}

// addToHistory indexes a job that has come to a verdict.
func addToHistory(tx *bolt.Tx, change JobChange) (err error) {
	result := change.Job.LastAttempt().GetResult()
	switch state := change.Job.GetState(); {
	case state == kilnv1.State_STATE_PASSED && result.GetWarnings() != nil:
		return tx.Bucket(passesBucket).Put([]byte(change.Job.GetWorkspace()), jobKey(change.Build, change.Index))
	case state == kilnv1.State_STATE_FAILED:
		for _, f := range result.GetFindings() {
			if f.GetSeverity() == kilnv1.Severity_SEVERITY_ERROR {
				err = errors.Join(err, tx.Bucket(failuresBucket).Put(failureKey(change, f), nil))
			}
		}
	}
	return err
}

// removeFromHistory undoes addToHistory.
func removeFromHistory(tx *bolt.Tx, change JobChange) (err error) {
	if workspace := []byte(change.Job.GetWorkspace()); bytes.Equal(tx.Bucket(passesBucket).Get(workspace), jobKey(change.Build, change.Index)) {
		err = tx.Bucket(passesBucket).Delete(workspace)
	}
	for _, f := range change.Job.LastAttempt().GetResult().GetFindings() {
		err = errors.Join(err, tx.Bucket(failuresBucket).Delete(failureKey(change, f)))
	}
	return err
}

func failureKey(change JobChange, f *kilnv1.Finding) []byte {
	return append(failurePrefix(change.Recipe, f.GetFingerprint()), number(change.Build)...)
}

func hasFailure(tx *bolt.Tx, header *kilnv1.Build, fingerprint string) bool {
	key := append(failurePrefix(header.GetRecipeName(), fingerprint), number(header.GetId())...)
	found, _ := tx.Bucket(failuresBucket).Cursor().Seek(key)
	return bytes.Equal(found, key)
}

// Sightings returns the first of a recipe's builds that failed with a fingerprint, and their number. It counts the build current among them.
func (s *Store) Sightings(recipe, fingerprint string, current uint64) (first uint64, count int32, err error) {
	first, count = current, 1
	err = s.db.View(func(tx *bolt.Tx) error {
		cursor, prefix := tx.Bucket(failuresBucket).Cursor(), failurePrefix(recipe, fingerprint)
		for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
			if build := binary.BigEndian.Uint64(key[len(key)-8:]); build != current {
				first, count = min(first, build), count+1
			}
		}
		return nil
	})
	return first, count, err
}

// LastPass returns the last job that compiled and passed with a workspace's key, and its build.
func (s *Store) LastPass(workspace string) (job *kilnv1.Job, build uint64, err error) {
	job, err = view(s, func(tx *bolt.Tx) (*kilnv1.Job, error) {
		key := tx.Bucket(passesBucket).Get([]byte(workspace))
		if key == nil {
			return nil, ErrNotFound
		}
		build = binary.BigEndian.Uint64(key)
		return get[kilnv1.Job](tx, jobsBucket, key)
	})
	return job, build, err
}
