package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var firstDay = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func choose[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomTime(random *rand.Rand) time.Time {
	return firstDay.Add(time.Duration(random.IntN(4*24*60)) * time.Minute)
}

// fillRandomly stores builds as a farm does, has retention remove some, and returns the rest, the newest first.
func fillRandomly(t *testing.T, s *Store, random *rand.Rand) (kept []*kilnv1.Build) {
	t.Helper()
	var created, ended Changes
	var removed []Reduction
	for id := uint64(1); id <= 300; id++ {
		queued := &kilnv1.Build{Id: id, Owner: choose(random, "a", "b", "c"), RecipeName: choose(random, "ucx", "ucc"), Branch: choose(random, "", "main", "v1"), State: kilnv1.State_STATE_QUEUED}
		created.Builds = append(created.Builds, NewBuild{Header: queued, Source: &kilnv1.Source{}, Jobs: []*kilnv1.Job{{}}})
		start := randomTime(random)
		job := &kilnv1.Job{Requirements: &kilnv1.Requirements{Gpus: random.Int32N(3)}, Attempts: []*kilnv1.Attempt{{Number: 1, Node: choose(random, "n1", "n2"),
			StartedAt: timestamppb.New(start), FinishedAt: timestamppb.New(start.Add(time.Duration(random.IntN(2000)) * time.Minute))}}}
		change := JobChange{Build: id, Owner: queued.GetOwner(), Job: job}
		header := &kilnv1.Build{Id: id, Owner: queued.GetOwner(), RecipeName: queued.GetRecipeName(), Branch: queued.GetBranch(), State: kilnv1.State(1 + random.IntN(4))}
		ended.Jobs, ended.Headers = append(ended.Jobs, change, change), append(ended.Headers, header)
		if header.GetState().Ended() && random.IntN(4) == 0 {
			removed = append(removed, Reduction{Build: id})
		} else {
			kept = append(kept, &kilnv1.Build{Id: id, Owner: header.GetOwner(), RecipeName: header.GetRecipeName(), Branch: header.GetBranch(), State: header.GetState(), Jobs: []*kilnv1.Job{job}})
		}
	}
	err := errors.Join(s.Save(created), s.Save(ended))
	if _, reduceErr := s.Reduce(removed); errors.Join(err, reduceErr) != nil {
		t.Fatal(err, reduceErr)
	}
	slices.Reverse(kept)
	return kept
}

func checkFilter(t *testing.T, s *Store, kept []*kilnv1.Build, filter Filter) {
	t.Helper()
	var got, want []uint64
	for _, b := range kept {
		if filter.passes(b) {
			want = append(want, b.GetId())
		}
	}
	for before, more := uint64(0), true; more; more = before != 0 {
		page, next, err := s.Builds(before, 7, filter)
		if before = next; err != nil {
			t.Fatal(err)
		}
		for _, b := range page {
			got = append(got, b.GetId())
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v: got %v, want %v", filter, got, want)
	}
}

func checkUsage(t *testing.T, s *Store, kept []*kilnv1.Build, since, until time.Time) {
	t.Helper()
	type sum struct {
		attempts      int64
		time, gpuTime time.Duration
	}
	got, want := map[string]sum{}, map[string]sum{}
	for _, b := range kept {
		job := b.GetJobs()[0]
		attempt := job.LastAttempt()
		from, to := max(since.Unix(), attempt.GetStartedAt().GetSeconds()), min(until.Unix(), attempt.GetFinishedAt().GetSeconds())
		if took, key := time.Duration(to-from)*time.Second, b.GetOwner()+attempt.GetNode(); took > 0 {
			want[key] = sum{want[key].attempts + 1, want[key].time + took, want[key].gpuTime + took*time.Duration(job.GetRequirements().GetGpus())}
		}
	}
	err := s.Usage(since, until, func(user, node string, u Usage) {
		if key := user + node; u.Attempts > 0 {
			got[key] = sum{got[key].attempts + u.Attempts, got[key].time + u.Time, got[key].gpuTime + u.GPUTime}
		}
	})
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("from %v to %v: got %v, %v; want %v", since, until, got, err, want)
	}
}

func TestTheIndexAndTheSumsAgreeWithTheBuilds(t *testing.T) {
	for _, migrated := range []bool{false, true} {
		t.Run(fmt.Sprint("migrated=", migrated), func(t *testing.T) {
			s, err := Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It must repeat.
			kept := fillRandomly(t, s, random)
			if migrated {
				migrateAgain(t, s)
			}
			for range 100 {
				checkFilter(t, s, kept, Filter{Owner: choose(random, "", "a", "nobody"), Recipe: choose(random, "", "ucx"), Branch: choose(random, "", "v1"), State: kilnv1.State(random.IntN(6))})
				since := randomTime(random)
				checkUsage(t, s, kept, since, since.Add(time.Duration(random.IntN(100))*time.Hour))
			}
			checkUsage(t, s, kept, time.Unix(0, 0), firstDay.AddDate(1, 0, 0))
		})
	}
}

// migrateAgain takes the store back to format 4, and from there to this one.
func migrateAgain(t *testing.T, s *Store) {
	t.Helper()
	err := s.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(tx.DeleteBucket(indexBucket), tx.DeleteBucket(usageBucket), tx.DeleteBucket(usageSumsBucket), tx.DeleteBucket(revokedBucket),
			tx.DeleteBucket(imagesBucket), tx.DeleteBucket(secretsBucket))
	})
	if err = errors.Join(err, migrate(s.db, 4)); err != nil {
		t.Fatal(err)
	}
}
