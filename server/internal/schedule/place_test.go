package schedule

import (
	"maps"
	"slices"
	"testing"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var epoch = time.Unix(1e9, 0)

func (s *Scheduler) join(name, arch string, slots int32, workspaces ...string) {
	s.SetNode(name, &kilnv1.Machine{Arch: arch, Slots: slots})
	s.SetWorkspaces(name, workspaces)
	s.SetOnline(name, true)
}

func unlimited() *Scheduler { return New(func(string) int { return 0 }) }

// occupy has build 0 run on a node.
func (s *Scheduler) occupy(name, workspace string) {
	s.Start(Run{Job: &Job{Owner: "other", Workspace: workspace}, Node: name, Started: epoch})
}

type placement struct {
	job  JobID
	node string
}

func placements(plan Plan) (all []placement) {
	for _, run := range slices.Concat(plan.Started...) {
		all = append(all, placement{run.Job.ID, run.Node})
	}
	return all
}

func newJob(build uint64) *Job {
	return &Job{ID: JobID{Build: build}, Need: NewNeed(nil), PreferredArch: "x86_64", Workspace: "key", SubmittedAt: epoch, QueuedAt: epoch}
}

func TestEachPreferenceOutweighsThoseAfterIt(t *testing.T) {
	for name, arrange := range map[string]func(*Scheduler){
		"untried": func(s *Scheduler) { s.join("z", "", 1); s.join("tried", "x86_64", 9, "key") },
		"arch":    func(s *Scheduler) { s.join("z", "x86_64", 1); s.join("a", "", 9, "key") },
		"warm":    func(s *Scheduler) { s.join("z", "", 1, "key"); s.join("a", "", 9) },
		"warming": func(s *Scheduler) {
			s.join("z", "", 2)
			s.join("a", "", 9)
			s.occupy("z", "key")
		},
		"empty": func(s *Scheduler) { s.join("z", "", 2); s.join("a", "", 1) },
	} {
		s, job := unlimited(), newJob(1)
		arrange(s)
		job.Tried = []string{"tried"}
		s.Queue(job)
		if got := placements(s.Place(epoch)); !slices.Equal(got, []placement{{job.ID, "z"}}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// busyWarmNode has a free node "cold", and a node "warm" whose one slot is taken by build 0.
func busyWarmNode() *Scheduler {
	s := unlimited()
	s.join("cold", "x86_64", 1)
	s.join("warm", "x86_64", 1, "key")
	s.occupy("warm", "")
	return s
}

func TestHowLongAJobWaitsForAWarmNode(t *testing.T) {
	took := func(durations ...time.Duration) func(*Scheduler, *Job) {
		return func(s *Scheduler, _ *Job) {
			for _, d := range durations {
				s.AddWorkspace("warm", "key", d)
			}
			s.SetWorkspaces("warm", []string{"key"})
		}
	}
	busyFor := func(d time.Duration) func(*Scheduler, *Job) {
		return func(s *Scheduler, _ *Job) { s.Expect(JobID{}, "warm", epoch.Add(d)) }
	}
	for name, c := range map[string]struct {
		arrange func(*Scheduler, *Job)
		want    time.Duration
	}{
		"no attempt seen":     {took(), 10 * time.Second},
		"the longest counts":  {took(16*time.Second, time.Second), 8 * time.Second},
		"a long build":        {took(time.Hour), 30 * time.Second},
		"free in time":        {busyFor(9 * time.Second), 10 * time.Second},
		"free too late":       {busyFor(11 * time.Second), 0},
		"clean":               {func(_ *Scheduler, j *Job) { j.Clean = true }, 0},
		"erred there":         {func(_ *Scheduler, j *Job) { j.Tried = []string{"warm", "cold"} }, 0},
		"offline":             {func(s *Scheduler, _ *Job) { s.SetOnline("warm", false) }, 0},
		"workspace gone":      {func(s *Scheduler, _ *Job) { s.SetWorkspaces("warm", nil) }, 0},
		"free one is warm":    {func(s *Scheduler, _ *Job) { s.AddWorkspace("cold", "key", 0) }, 0},
		"not the client arch": {func(s *Scheduler, _ *Job) { s.join("warm", "ppc64le", 1, "key") }, 0},
		"unfit":               {func(_ *Scheduler, j *Job) { j.Need = NewNeed(&kilnv1.Requirements{Node: "cold"}) }, 0},
		"no verdict there yet": {func(s *Scheduler, j *Job) {
			j.Workspace = "new"
			s.occupy("warm", "new")
		}, 0},
	} {
		s, job := busyWarmNode(), newJob(1)
		c.arrange(s, job)
		s.Queue(job)
		deadline := epoch.Add(c.want)
		if c.want > 0 {
			if plan := s.Place(deadline.Add(-1)); plan.Waits[job.ID] != (Wait{"warm", c.want}) || !plan.Review.Equal(deadline) {
				t.Errorf("%s: before the deadline, got %v", name, plan)
			}
		}
		if plan := s.Place(deadline); !slices.Equal(placements(plan), []placement{{job.ID, "cold"}}) || !plan.Review.IsZero() {
			t.Errorf("%s: at the deadline, got %v", name, plan)
		}
	}
}

func TestOneJobWaitsForEachSlotAndHoldsUpNoOther(t *testing.T) {
	s, first, second := busyWarmNode(), newJob(1), newJob(2)
	s.Queue(second)
	s.Queue(first)
	plan := s.Place(epoch)
	if !slices.Equal(slices.Collect(maps.Keys(plan.Waits)), []JobID{first.ID}) || !slices.Equal(placements(plan), []placement{{second.ID, "cold"}}) {
		t.Errorf("got %v", plan)
	}
	s.Remove(JobID{})
	s.Remove(second.ID)
	if plan := s.Place(epoch); !slices.Equal(placements(plan), []placement{{first.ID, "warm"}}) {
		t.Errorf("got %v", plan)
	}
}

func TestIdleClassesAreDropped(t *testing.T) {
	s := busyWarmNode()
	s.Queue(newJob(1))
	for i := range 3 * maxIdleClasses {
		s.Fitting(NewNeed(&kilnv1.Requirements{Node: "warm", Capabilities: make([]string, i)}), 0)
	}
	if len(s.classes) > maxIdleClasses+1 || len(s.Place(epoch.Add(time.Hour)).Started) != 1 {
		t.Errorf("%d classes are kept, or the queued job is lost", len(s.classes))
	}
}
