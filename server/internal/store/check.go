package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// CheckRecords reports what is wrong with the database's pages, and where its records disagree. Nothing may write meanwhile.
func (s *Store) CheckRecords(report func(problem string)) (err error) {
	defer recoverDamage(&err)
	return s.db.View(func(tx *bolt.Tx) error {
		c := checker{tx, report}
		for problem := range tx.Check() {
			report(fmt.Sprint("the database: ", problem))
		}
		checkAll[kilnv1.Recipe](c, recipesBucket)
		checkAll[kilnv1.Node](c, nodesBucket)
		checkAll[kilnv1.Pool](c, poolsBucket)
		checkAll[kilnv1.Release](c, releasesBucket)
		checkAll[kilnv1.SecretRecord](c, secretsBucket)
		checkAll[kilnv1.Token](c, tokensBucket)
		checkAll[kilnv1.Reservation](c, reservationsBucket)
		for _, bucket := range [][]byte{jobsBucket, specsBucket, sourcesBucket, activeBucket} {
			_ = tx.Bucket(bucket).ForEach(func(key, _ []byte) error {
				if len(key) < 8 || tx.Bucket(buildsBucket).Get(key[:8]) == nil {
					report(fmt.Sprintf("%s has the key %x, of no build", bucket, key))
				}
				return nil
			})
		}
		return tx.Bucket(buildsBucket).ForEach(func(key, _ []byte) error {
			if problem := c.problemOfBuild(key); problem != "" {
				report(fmt.Sprintf("build %d: %s", binary.BigEndian.Uint64(key), problem))
			}
			return nil
		})
	})
}

type checker struct {
	tx     *bolt.Tx
	report func(string)
}

func checkAll[M any, R record[M]](c checker, bucket []byte) {
	if _, err := withPrefix[M, R](c.tx, bucket, nil); err != nil {
		c.report(fmt.Sprintf("%s: %v", bucket, err))
	}
}

func (c checker) problemOfBuild(key []byte) string {
	build, err := getBuild(c.tx, key)
	if err != nil {
		return err.Error()
	}
	_, sourceErr := get[kilnv1.Source](c.tx, sourcesBucket, key)
	indexed, _ := c.tx.Bucket(activeBucket).Cursor().Seek(key)
	goesOn := slices.ContainsFunc(build.GetJobs(), func(job *kilnv1.Job) bool { return !job.GetState().Ended() })
	switch {
	case sourceErr != nil:
		return "its source: " + sourceErr.Error()
	case len(build.GetJobs()) == 0, goesOn == build.GetState().Ended():
		return "its state is not that of its jobs"
	case goesOn != slices.Equal(indexed, key):
		return "the index of unfinished builds is wrong about it"
	}
	for _, job := range build.GetJobs() {
		if problem := c.problemOfJob(build.GetId(), job); problem != "" {
			return job.GetName() + ": " + problem
		}
	}
	return ""
}

func (c checker) problemOfJob(build uint64, job *kilnv1.Job) string {
	if _, err := get[kilnv1.JobSpec](c.tx, specsBucket, specKey(build, job.GetTarget())); err != nil {
		return "its spec: " + err.Error()
	}
	if job.GetState() == kilnv1.State_STATE_RUNNING && c.tx.Bucket(nodesBucket).Get([]byte(job.LastAttempt().GetNode())) == nil {
		return "it runs on no known node"
	}
	for i, attempt := range job.GetAttempts() {
		state := attempt.GetResult().GetState()
		conclusive := state != kilnv1.State_STATE_ERRORED && state != kilnv1.State_STATE_CANCELLED
		if int(attempt.GetNumber()) != i+1 || conclusive && (attempt != job.LastAttempt() || state != job.GetState()) {
			return fmt.Sprintf("attempt %d is %s, and the job is %s after %d", attempt.GetNumber(), state.Word(), job.GetState().Word(), len(job.GetAttempts()))
		}
	}
	return ""
}
