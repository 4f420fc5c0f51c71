package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Usage is how much some attempts of one user have used one node or pool.
type Usage struct {
	Attempts      int64
	Time, GPUTime time.Duration
	// First and Last are the earliest start and the latest end of the attempts, in Unix nanoseconds.
	First, Last int64
}

// UsageOf returns the usage of one attempt on one of its nodes. A running attempt counts until now.
func UsageOf(job *kilnv1.Job, attempt *kilnv1.Attempt, part *kilnv1.RunNode, now time.Time) Usage {
	start, end := attempt.GetStartedAt().AsTime(), now
	if attempt.GetFinishedAt() != nil {
		end = attempt.GetFinishedAt().AsTime()
	}
	took, wanted := end.Sub(start), job.GetRequirements()
	if job.GetRun() != nil {
		wanted = job.GetRun().GetGroups()[part.GetGroup()].GetRequirements()
	}
	return Usage{1, took, took * time.Duration(wanted.GetGpus()), start.UnixNano(), end.UnixNano()}
}

// Within returns the part of one attempt that lies in a period, which is zero if none does.
func (u Usage) Within(since, until time.Time) Usage {
	first, last := time.Unix(0, u.First), time.Unix(0, u.Last)
	part := u.Time - max(0, since.Sub(first)) - max(0, last.Sub(until))
	if part <= 0 {
		return Usage{}
	}
	return Usage{1, part, part * (u.GPUTime / u.Time), u.First, u.Last}
}

func (u Usage) plus(other Usage) Usage {
	return Usage{u.Attempts + other.Attempts, u.Time + other.Time, u.GPUTime + other.GPUTime, min(cmp.Or(u.First, other.First), other.First), max(u.Last, other.Last)}
}

func (u Usage) minus(other Usage) Usage {
	return Usage{u.Attempts - other.Attempts, u.Time - other.Time, u.GPUTime - other.GPUTime, u.First, u.Last}
}

func (u Usage) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, []int64{u.Attempts, int64(u.Time), int64(u.GPUTime), u.First, u.Last}) // The size is fixed.
	return data
}

// decodeUsage decodes a stored Usage. Empty data means no usage.
func decodeUsage(data []byte) Usage {
	fields := make([]int64, 5)
	_, _ = binary.Decode(data, binary.BigEndian, fields)
	return Usage{fields[0], time.Duration(fields[1]), time.Duration(fields[2]), fields[3], fields[4]}
}

const dayKeySize = 8

func dayKey(t time.Time) []byte { return number(uint64(max(0, t.Unix()) / (24 * 60 * 60))) }

// usageEntry is an attempt that has ended. Its key starts with that of its day's sum.
type usageEntry struct {
	sumKey, key []byte
	usage       Usage
}

func usageEntries(change JobChange) (entries []usageEntry) {
	for _, attempt := range change.Job.GetAttempts() {
		for i, part := range attempt.AllNodes() {
			usage := UsageOf(change.Job, attempt, part, time.Time{})
			if attempt.GetFinishedAt() == nil || usage.Time <= 0 {
				break
			}
			sumKey := fmt.Appendf(dayKey(attempt.GetFinishedAt().AsTime()), "%s\x00%s\x00", change.Owner, cmp.Or(part.GetPool(), part.GetName()))
			// The node's index tells apart the nodes that a run has from one pool.
			key := binary.BigEndian.AppendUint32(append(bytes.Clone(sumKey), jobKey(change.Build, change.Index)...), uint32(i)<<16|attempt.GetNumber())
			entries = append(entries, usageEntry{sumKey, key, usage})
		}
	}
	return entries
}

// addUsage counts those of a job's attempts that have ended since it was last stored.
func addUsage(tx *bolt.Tx, change JobChange) (err error) {
	attempts, sums := tx.Bucket(usageBucket), tx.Bucket(usageSumsBucket)
	for _, e := range usageEntries(change) {
		if attempts.Get(e.key) == nil {
			err = errors.Join(err, attempts.Put(e.key, e.usage.encode()), sums.Put(e.sumKey, decodeUsage(sums.Get(e.sumKey)).plus(e.usage).encode()))
		}
	}
	return err
}

// removeUsage undoes addUsage.
func removeUsage(tx *bolt.Tx, change JobChange) (err error) {
	attempts, sums := tx.Bucket(usageBucket), tx.Bucket(usageSumsBucket)
	for _, e := range usageEntries(change) {
		if sum := decodeUsage(sums.Get(e.sumKey)).minus(e.usage); sum.Attempts > 0 {
			err = errors.Join(err, attempts.Delete(e.key), sums.Put(e.sumKey, sum.encode()))
		} else {
			err = errors.Join(err, attempts.Delete(e.key), sums.Delete(e.sumKey))
		}
	}
	return err
}

// Usage calls add with the usage of ended attempts within a period. It reads single attempts only where a day's sum reaches
// outside the period.
func (s *Store) Usage(since, until time.Time, add func(user, node string, usage Usage)) error {
	return s.db.View(func(tx *bolt.Tx) error {
		sums, attempts := tx.Bucket(usageSumsBucket).Cursor(), tx.Bucket(usageBucket).Cursor()
		for sumKey, data := sums.Seek(dayKey(since)); sumKey != nil; sumKey, data = sums.Next() {
			sum, names := decodeUsage(data), strings.Split(string(sumKey[dayKeySize:]), "\x00")
			first, last := time.Unix(0, sum.First), time.Unix(0, sum.Last)
			if !first.Before(since) && !last.After(until) {
				add(names[0], names[1], sum)
				continue
			} else if !last.After(since) || !first.Before(until) {
				continue
			}
			for key, data := attempts.Seek(sumKey); bytes.HasPrefix(key, sumKey); key, data = attempts.Next() {
				add(names[0], names[1], decodeUsage(data).Within(since, until))
			}
		}
		return nil
	})
}
