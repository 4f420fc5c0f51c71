package store

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AllBuilds goes through the builds that pass a filter, the newest first, in many short transactions.
func (s *Store) AllBuilds(filter Filter) iter.Seq2[*kilnv1.Build, error] {
	return func(yield func(*kilnv1.Build, error) bool) {
		const pageSize = 200
		for before := uint64(0); ; {
			builds, next, err := s.Builds(before, pageSize, filter)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, build := range builds {
				if !yield(build, nil) {
					return
				}
			}
			before = next
			if next == 0 {
				return
			}
		}
	}
}

// Trees returns the trees that a build names, less those that retention has removed.
func (s *Store) Trees(build *kilnv1.Build) ([]blob.Digest, error) {
	var fields [][]byte
	if !build.GetRemoved().GetSource() {
		source, err := s.Source(build.GetId())
		if err != nil {
			return nil, err
		}
		fields = append(fields, source.GetTree(), source.GetHistory())
	}
	for _, job := range build.GetJobs() {
		for _, use := range job.GetUses() {
			if !build.GetRemoved().GetSource() || !build.GetRemoved().GetOutputs() { // A retry needs it, and so does a download.
				fields = append(fields, use.GetInstalledTree())
			}
		}
		for _, attempt := range job.GetAttempts() {
			result := attempt.GetResult()
			fields = append(fields, result.GetRecordTree())
			if !build.GetRemoved().GetOutputs() {
				fields = append(fields, result.GetInstalledTree(), result.GetArtifactTree())
			}
		}
	}
	return blob.ParseAll(slices.DeleteFunc(fields, func(field []byte) bool { return len(field) == 0 }))
}

// A Pin protects a build from Reduce. A Pin with no User removes the build's pin.
type Pin struct {
	Build uint64
	User  string
}

// putPin ignores a build that retention has just removed, so that the other changes of the commit are stored.
func putPin(tx *bolt.Tx, pin Pin) error {
	key := number(pin.Build)
	if pin.User == "" || tx.Bucket(buildsBucket).Get(key) == nil {
		return tx.Bucket(pinsBucket).Delete(key)
	}
	return tx.Bucket(pinsBucket).Put(key, []byte(pin.User))
}

func pinnedBy(tx *bolt.Tx, key []byte) string { return string(tx.Bucket(pinsBucket).Get(key)) }

// Reduction names the parts of an ended build to remove. If it names none, the whole build is removed.
type Reduction struct {
	Build   uint64
	Removed *kilnv1.Removed
}

// Reduce changes only records, after which nothing names the files. It reports whether it met a build that has since been pinned.
func (s *Store) Reduce(reductions []Reduction) (metPin bool, err error) {
	const perCommit = 500
	for chunk := range slices.Chunk(reductions, perCommit) {
		err = s.db.Update(func(tx *bolt.Tx) error {
			for _, reduction := range chunk {
				if pinnedBy(tx, number(reduction.Build)) != "" {
					metPin = true
				} else if err := reduce(tx, reduction); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			break
		}
	}
	return metPin, err
}

func reduce(tx *bolt.Tx, reduction Reduction) error {
	key := number(reduction.Build)
	build, err := getBuild(tx, key)
	if err != nil {
		return err
	}
	if reduction.Removed != nil {
		build.Jobs, build.Removed = nil, reduction.Removed
		return putHeader(tx, build)
	}
	for i, job := range build.GetJobs() {
		change := JobChange{Build: build.GetId(), Index: i, Recipe: build.GetRecipeName(), Owner: build.GetOwner(), Job: job}
		err = errors.Join(err, removeFromHistory(tx, change), removeUsage(tx, change))
	}
	err = errors.Join(err, deleteKeys(tx, indexBucket, indexKeys(build)))
	for _, bucket := range [][]byte{buildsBucket, jobsBucket, specsBucket, sourcesBucket} {
		var keys [][]byte
		cursor := tx.Bucket(bucket).Cursor()
		for found, _ := cursor.Seek(key); bytes.HasPrefix(found, key); found, _ = cursor.Next() {
			keys = append(keys, bytes.Clone(found))
		}
		err = errors.Join(err, deleteKeys(tx, bucket, keys))
	}
	return errors.Join(err, tx.Bucket(requestsBucket).Delete(requestKey(build.GetOwner(), build.GetIdempotencyKey())))
}
