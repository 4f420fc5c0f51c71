package store

import (
	"errors"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// indexAllBuilds fills the index and the usage of a store that had neither.
func indexAllBuilds(tx *bolt.Tx) error {
	index, attempts, sums := map[string][]byte{}, map[string][]byte{}, map[string][]byte{}
	err := tx.Bucket(buildsBucket).ForEach(func(key, _ []byte) error {
		build, err := getBuild(tx, key)
		if err != nil {
			return err
		}
		for _, key := range indexKeys(build) {
			index[string(key)] = nil
		}
		for i, job := range build.GetJobs() {
			for _, e := range usageEntries(JobChange{Build: build.GetId(), Index: i, Owner: build.GetOwner(), Job: job}) {
				attempts[string(e.key)] = e.usage.encode()
				sums[string(e.sumKey)] = decodeUsage(sums[string(e.sumKey)]).plus(e.usage).encode()
			}
		}
		return nil
	})
	return errors.Join(err, putInOrder(tx, indexBucket, index), putInOrder(tx, usageBucket, attempts), putInOrder(tx, usageSumsBucket, sums))
}

// putInOrder writes many keys in sorted order. bbolt splits pages only at the commit, so in any other order each key would move
// most of the others.
func putInOrder(tx *bolt.Tx, bucket []byte, values map[string][]byte) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := tx.Bucket(bucket).Put([]byte(key), values[key]); err != nil {
			return err
		}
	}
	return nil
}
