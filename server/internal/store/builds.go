package store

import (
	"encoding/binary"
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// NewBuild is all that is stored of a build at its start.
type NewBuild struct {
	Header *kilnv1.Build // without jobs
	Jobs   []*kilnv1.Job
	Specs  map[string]*kilnv1.JobSpec // by target
	Source *kilnv1.Source
}

// JobChange is a job's new record.
type JobChange struct {
	Build uint64
	Index int
	// Recipe and Owner are the build's.
	Recipe, Owner string
	Job           *kilnv1.Job
}

func jobKey(build uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(number(build), uint32(index))
}

func specKey(build uint64, target string) []byte { return append(number(build), target...) }

func requestKey(owner, key string) []byte { return []byte(owner + "\x00" + key) }

// Changes are stored together, in the order of these fields.
type Changes struct {
	Nodes []*kilnv1.Node
	// RemovedNodes are given by name.
	RemovedNodes []string
	// Builds have the ids that follow LastBuildID, in order.
	Builds  []NewBuild
	Jobs    []JobChange
	Headers []*kilnv1.Build
	Pins    []Pin
	// Reservations are added or replaced.
	Reservations []*kilnv1.Reservation
	// Events are given their ids.
	Events []*kilnv1.AuditEvent
}

// IsEmpty reports whether there is nothing to write.
func (c Changes) IsEmpty() bool {
	return len(c.Nodes)+len(c.RemovedNodes)+len(c.Builds)+len(c.Jobs)+len(c.Headers)+len(c.Pins)+len(c.Reservations)+len(c.Events) == 0
}

// Save stores all of the changes or none, in one commit. With nothing to store it leaves the disk alone.
func (s *Store) Save(changes Changes) error {
	if changes.IsEmpty() {
		return nil
	}
	return s.db.Update(func(tx *bolt.Tx) (err error) {
		for _, node := range changes.Nodes {
			err = errors.Join(err, put(tx, nodesBucket, []byte(node.GetName()), node))
		}
		for _, name := range changes.RemovedNodes {
			err = errors.Join(err, tx.Bucket(nodesBucket).Delete([]byte(name)))
		}
		for _, build := range changes.Builds {
			err = errors.Join(err, putBuild(tx, build))
		}
		for _, change := range changes.Jobs {
			err = errors.Join(err, put(tx, jobsBucket, jobKey(change.Build, change.Index), change.Job), addToHistory(tx, change), addUsage(tx, change))
		}
		for _, header := range changes.Headers {
			err = errors.Join(err, putHeader(tx, header))
		}
		for _, pin := range changes.Pins {
			err = errors.Join(err, putPin(tx, pin))
		}
		for _, reservation := range changes.Reservations {
			err = errors.Join(err, putReservation(tx, reservation))
		}
		for _, event := range changes.Events {
			err = errors.Join(err, putEvent(tx, event))
		}
		return err
	})
}

// LastBuildID returns the id of the newest build, or 0.
func (s *Store) LastBuildID() (uint64, error) {
	return view(s, func(tx *bolt.Tx) (uint64, error) { return tx.Bucket(buildsBucket).Sequence(), nil })
}

func putBuild(tx *bolt.Tx, b NewBuild) error {
	id := b.Header.GetId()
	err := errors.Join(tx.Bucket(buildsBucket).SetSequence(id), putHeader(tx, b.Header), put(tx, sourcesBucket, number(id), b.Source))
	for i, job := range b.Jobs {
		err = errors.Join(err, put(tx, jobsBucket, jobKey(id, i), job))
	}
	for target, spec := range b.Specs {
		err = errors.Join(err, put(tx, specsBucket, specKey(id, target), spec))
	}
	if key := b.Header.GetIdempotencyKey(); key != "" {
		err = errors.Join(err, tx.Bucket(requestsBucket).Put(requestKey(b.Header.GetOwner(), key), number(id)))
	}
	return err
}

func putHeader(tx *bolt.Tx, header *kilnv1.Build) error {
	key := number(header.GetId())
	if err := errors.Join(put(tx, buildsBucket, key, header), addToIndex(tx, header)); err != nil {
		return err
	}
	if header.GetState().Ended() {
		return tx.Bucket(activeBucket).Delete(key)
	}
	return tx.Bucket(activeBucket).Put(key, nil)
}

// Build returns a build with its jobs.
func (s *Store) Build(id uint64) (*kilnv1.Build, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.Build, error) { return getBuild(tx, number(id)) })
}

func getBuild(tx *bolt.Tx, key []byte) (*kilnv1.Build, error) {
	build, err := get[kilnv1.Build](tx, buildsBucket, key)
	if err == nil {
		build.PinnedBy = pinnedBy(tx, key)
		build.Jobs, err = withPrefix[kilnv1.Job](tx, jobsBucket, key)
	}
	return build, err
}

// BuildOfRequest returns the id of the build that a user submitted with an idempotency key, or 0.
func (s *Store) BuildOfRequest(owner, key string) (uint64, error) {
	return view(s, func(tx *bolt.Tx) (uint64, error) {
		if id := tx.Bucket(requestsBucket).Get(requestKey(owner, key)); id != nil {
			return binary.BigEndian.Uint64(id), nil
		}
		return 0, nil
	})
}

// ActiveBuilds returns the builds that have not ended, the oldest first.
func (s *Store) ActiveBuilds() ([]*kilnv1.Build, error) {
	return view(s, func(tx *bolt.Tx) (builds []*kilnv1.Build, err error) {
		err = tx.Bucket(activeBucket).ForEach(func(key, _ []byte) error {
			build, err := getBuild(tx, key)
			builds = append(builds, build)
			return err
		})
		return builds, err
	})
}

// Spec returns the frozen spec of a build's target.
func (s *Store) Spec(build uint64, target string) (*kilnv1.JobSpec, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.JobSpec, error) {
		return get[kilnv1.JobSpec](tx, specsBucket, specKey(build, target))
	})
}

// Source returns a build's tree. It is kept apart from the build, which every viewer may read.
func (s *Store) Source(build uint64) (*kilnv1.Source, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.Source, error) { return get[kilnv1.Source](tx, sourcesBucket, number(build)) })
}

// AddHistory gives a build's source the tree of its git history, unless it has one.
func (s *Store) AddHistory(build uint64, history []byte) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		source, err := get[kilnv1.Source](tx, sourcesBucket, number(build))
		if err != nil || source.GetHistory() != nil {
			return err
		}
		source.History = history
		return put(tx, sourcesBucket, number(build), source)
	})
}
