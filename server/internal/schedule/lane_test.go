package schedule

import (
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// lab has one node, on which each job takes a minute.
type lab struct {
	*Scheduler
	now    time.Time
	builds uint64
	runs   []Run
}

func newLab(slots int32) *lab {
	l := &lab{Scheduler: unlimited(), now: epoch}
	l.join("a", "x86_64", slots)
	l.NoteDuration("key", time.Minute)
	return l
}

func (l *lab) submit(owner string, priority, jobs int, wanted *kilnv1.Requirements) JobID {
	for range jobs {
		l.builds++
		l.Queue(&Job{ID: JobID{Build: l.builds}, Owner: owner, Priority: priority, Need: NewNeed(wanted), Workspace: "key", SubmittedAt: l.now, QueuedAt: l.now})
	}
	l.runs = append(l.runs, slices.Concat(l.Place(l.now).Started...)...)
	return JobID{Build: l.builds}
}

// turnOver ends the oldest run a number of times, and returns the owners of those that start.
func (l *lab) turnOver(times int) (owners []string) {
	for range times {
		l.now = l.now.Add(time.Minute)
		l.Remove(l.runs[0].Job.ID)
		started := slices.Concat(l.Place(l.now).Started...)
		l.runs = append(l.runs[1:], started...)
		for _, run := range started {
			owners = append(owners, run.Job.Owner)
		}
	}
	return owners
}

func expectOwners(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFiveHundredJobsDoNotHoldUpAnothersOne(t *testing.T) {
	l := newLab(1)
	l.submit("many", 0, 500, nil)
	l.now = l.now.Add(time.Second)
	one := l.submit("few", 0, 2, nil)
	if outlook := l.Outlook(one, l.now); !maps.Equal(outlook.Ahead, map[string]int{"many": 1, "few": 1}) || !outlook.Starts.Equal(epoch.Add(3*time.Minute)) {
		t.Errorf("got %v", outlook)
	}
	expectOwners(t, l.turnOver(5), "few", "many", "few", "many", "many")
}

func TestSlotsAreSharedEvenly(t *testing.T) {
	l := newLab(8)
	l.submit("first", 0, 100, nil)
	l.submit("second", 0, 100, nil)
	l.turnOver(8)
	for range 50 {
		if l.turnOver(1); l.users["first"].running < 3 || l.users["second"].running < 3 {
			t.Fatalf("one user has %d of 8 slots", l.users["first"].running)
		}
	}
}

func TestPriorityIsAHeadStartThatWaitingMakesUp(t *testing.T) {
	l := newLab(1)
	l.submit("other", 0, 1, nil)
	l.submit("low", 0, 1, nil)
	l.submit("high", 1, 100, nil)
	if owners := l.turnOver(20); slices.Index(owners, "low")+1 != int(PriorityStep.Minutes()) {
		t.Errorf("got %v", owners)
	}
}

func TestTheLineShowsThatWaitingMakesUpForPriority(t *testing.T) {
	l := newLab(1)
	l.submit("other", 0, 1, nil)
	low := l.submit("low", -2, 1, nil)
	l.now = l.now.Add(3 * PriorityStep)
	fresh := l.submit("fresh", 0, 1, nil)
	if got := l.Line("", 10, l.now); !slices.Equal(got, []JobID{low, fresh}) {
		t.Errorf("got %v", got)
	}
	expectOwners(t, l.turnOver(2), "low", "fresh")
}

func TestALimitDelaysAForecastOnlyByTheUsersOwnJobs(t *testing.T) {
	l := newLab(8)
	l.maxJobs = func(string) int { return 1 }
	var last JobID
	for _, owner := range "abcdefghijklmnop" {
		last = l.submit(string(owner), 0, 1, nil)
	}
	if got := l.Outlook(last, l.now).Starts.Sub(epoch); got != time.Minute {
		t.Errorf("the last of eight that wait for eight slots starts in %v", got)
	}
	if got := l.Outlook(l.submit("a", 0, 5, nil), l.now).Starts.Sub(epoch); got != 5*time.Minute {
		t.Errorf("the sixth job of one user starts in %v", got)
	}
}

func TestAWholeNodeIsClearedForAJob(t *testing.T) {
	l := newLab(3)
	l.submit("many", 0, 100, nil)
	whole := l.submit("whole", 0, 1, &kilnv1.Requirements{Exclusive: true})
	expectOwners(t, l.turnOver(2))
	if got := l.Hindrance(JobID{Build: 4}, 0, "a", l.now) + "; " + l.Hindrance(whole, 0, "a", l.now); got != "is being cleared for build 101; runs other jobs, and this one needs all of it" {
		t.Errorf("got %q", got)
	}
	expectOwners(t, l.turnOver(2), "whole", "many", "many", "many")
}

func TestAShortJobPassesOneThatWouldRunIntoAReservation(t *testing.T) {
	l := newLab(1)
	start := epoch.Add(5 * time.Minute)
	l.SetCalendar("a", Calendar{{User: "holder", StartsAt: timestamppb.New(start), EndsAt: timestamppb.New(start.Add(time.Hour))}})
	unknown := &Job{Owner: "other", SubmittedAt: epoch}
	l.Queue(unknown)
	if short := l.submit("other", 0, 1, nil); len(l.runs) != 1 || l.runs[0].Job.ID != short {
		t.Errorf("got %v", l.runs)
	}
	if got := l.Outlook(unknown.ID, l.now).Starts; !got.Equal(start.Add(time.Hour)) {
		t.Errorf("the other should start at %v", got)
	}
}

func TestAGenerousTimeoutKeepsNoJobFromStarting(t *testing.T) {
	l := newLab(1)
	start := epoch.Add(time.Hour)
	l.SetCalendar("a", Calendar{{User: "holder", StartsAt: timestamppb.New(start), EndsAt: timestamppb.New(start.Add(time.Hour))}})
	l.Queue(&Job{Owner: "other", SubmittedAt: epoch, Timeout: 24 * time.Hour})
	if started := l.Place(l.now).Started; len(started) != 1 {
		t.Errorf("got %v", started)
	}
}

func TestAnAllocationTakesOnlyWhatFitsItsTime(t *testing.T) {
	l := newLab(2)
	l.SetNode("a", &kilnv1.Machine{Slots: 2, Allocation: &kilnv1.Allocation{EndsAt: timestamppb.New(epoch.Add(time.Minute))}})
	second := l.submit("user", 0, 2, nil)
	if len(l.runs) != 1 || l.Hindrance(second, 0, "a", l.now) != "has too little of its allocation left" || l.Demands()[0].Jobs != 1 {
		t.Errorf("got %v", l.runs)
	}
}
