package chaos

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const lostLog, wholeLog = "kiln: print\non", "kiln: print\none\ntwo\n"

// story is a made-up history of one job, which passes on b after a's agent was killed.
type story struct {
	*history
	user  *account
	build *kilnv1.Build
	job   *kilnv1.Job
	logs  [][]byte
}

func second(n int64) time.Time { return time.Unix(n, 0) }

func attemptOn(node string, start int64, state kilnv1.State) *kilnv1.Attempt {
	size := int64(len(wholeLog))
	return &kilnv1.Attempt{Node: node, StartedAt: timestamppb.New(second(start)), FinishedAt: timestamppb.New(second(start + 10)),
		Result: &kilnv1.Result{State: state, LogSize: size, Steps: []*kilnv1.Step{{LogStart: int64(len("kiln: print\n")), LogEnd: size}}}}
}

func newStory() *story {
	s := &story{history: newHistory(), logs: [][]byte{[]byte(lostLog), []byte(wholeLog)}}
	s.job = &kilnv1.Job{Name: "job", Attempts: []*kilnv1.Attempt{attemptOn("a", 10, errored), attemptOn("b", 20, passed)}}
	s.build = &kilnv1.Build{Id: 1, RecipeName: sharedName, IdempotencyKey: "script", Jobs: []*kilnv1.Job{s.job}}
	s.stored = []storedBuild{{s.build, map[string][][]byte{"job": s.logs}}}
	s.user = s.open(&script{name: "script", jobs: []jobScript{{name: "job", pieces: [][]byte{[]byte("one\nt"), []byte("wo\n")}, ending: passes}}})
	s.user.ids = []uint64{1, 1}
	s.user.copies = []logCopy{{"ReadLog", "job", 2, []byte(wholeLog)}, {"kiln logs -f", "job", 0, []byte(lostLog + wholeLog)}}
	s.blows = []blow{{node: "a", from: second(15), until: second(25)}}
	s.runs[jobID{"script", "job"}] = 2
	s.end(passed)
	return s
}

// end has everyone agree on a state.
func (s *story) end(state kilnv1.State) {
	s.build.State, s.job.State, s.job.LastAttempt().Result.State = state, state, state
	s.user.sightings = []sighting{{"WatchBuild", outcomeOf(s.build)}}
}

func (s *story) loseAll(attempts int) {
	s.job.Attempts = nil
	for range attempts {
		s.job.Attempts = append(s.job.Attempts, attemptOn("a", 10, errored))
	}
	s.end(errored)
}

func (s *story) storeLog(log string) { s.logs[1], s.user.copies = []byte(log), nil }

var twists = map[string]struct {
	twist     func(*story)
	objection string
}{
	"nothing":                   {func(*story) {}, ""},
	"a failure as scripted":     {func(s *story) { s.user.jobs[0].ending = fails; s.end(failed) }, ""},
	"a cancel as scripted":      {func(s *story) { s.user.cancel = atOnce; s.end(cancelled) }, ""},
	"three lost attempts":       {func(s *story) { s.loseAll(3) }, ""},
	"a follower that came late": {func(s *story) { s.user.copies[1].data = []byte(wholeLog) }, ""},

	"a lost build":               {func(s *story) { s.stored = nil }, "made 0 builds"},
	"a second build":             {func(s *story) { s.stored = append(s.stored, s.stored[0]) }, "made 2 builds"},
	"a build from nowhere":       {func(s *story) { s.accounts = nil }, "nobody asked for build 1"},
	"another id":                 {func(s *story) { s.user.ids[1] = 2 }, "answered with [1 2]"},
	"a lost job":                 {func(s *story) { s.user.jobs = append(s.user.jobs, jobScript{}) }, "not those of its recipe"},
	"no observer":                {func(s *story) { s.user.sightings = nil }, "nobody saw it end"},
	"another result":             {func(s *story) { s.user.sightings[0].outcome.State = "failed" }, "WatchBuild saw it failed"},
	"a second end":               {func(s *story) { s.build.FinishedAt = timestamppb.New(second(99)) }, "WatchBuild saw it passed"},
	"a build against its jobs":   {func(s *story) { s.build.State = failed }, "its jobs call for passed"},
	"a job that never ends":      {func(s *story) { s.end(kilnv1.State_STATE_RUNNING) }, "is running"},
	"a false failure":            {func(s *story) { s.end(failed) }, "is failed"},
	"a false pass":               {func(s *story) { s.user.jobs[0].ending = fails }, "is passed"},
	"a cancel by nobody":         {func(s *story) { s.end(cancelled) }, "is cancelled"},
	"an early error":             {func(s *story) { s.loseAll(2) }, "is errored after 2 attempts"},
	"a fourth attempt":           {func(s *story) { s.loseAll(4) }, "in 4 attempts"},
	"a verdict tried again":      {func(s *story) { s.job.Attempts[0].Result.State = failed }, "went on after attempt 1 was failed"},
	"an attempt that ran twice":  {func(s *story) { s.runs[jobID{"script", "job"}]++ }, "ran 3 times in 2 attempts"},
	"a loss by the coordinator":  {func(s *story) { s.blows[0].node = "" }, "no fault hit a"},
	"a loss after the recovery":  {func(s *story) { s.blows[0].until = second(9) }, "no fault hit a"},
	"a loss before the fault":    {func(s *story) { s.blows[0].from = second(21) }, "no fault hit a"},
	"a short log":                {func(s *story) { s.storeLog(lostLog) }, "has 14 bytes"},
	"a shifted log":              {func(s *story) { s.storeLog("kiln: print\none\none\n") }, `at byte 4 "one\n" for "two\n"`},
	"output outside the step":    {func(s *story) { s.storeLog("one\ntwo\none\none\ntwo\n") }, "more than its step printed"},
	"a follower that lost bytes": {func(s *story) { s.user.copies[0].data = []byte(lostLog) }, "ReadLog did not receive"},
	"a follower that repeats":    {func(s *story) { s.user.copies[1].data = []byte(wholeLog + wholeLog) }, "kiln logs -f did not receive"},
	"a forgotten attempt":        {func(s *story) { s.user.copies[0].attempt = 3 }, "which the store lacks"},
	"a process that is left":     {func(s *story) { s.leftovers = map[int]string{7: "sleep"} }, "process 7 is left"},
	"a damaged store":            {func(s *story) { s.mishaps = []string{"a blob is missing"} }, "a blob is missing"},
}

func TestTheJudge(t *testing.T) {
	for name, c := range twists {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.twist(s)
			if said := strings.Join(judge(s.history), "\n"); !strings.Contains(said, c.objection) || c.objection == "" && said != "" {
				t.Errorf("the judge says %q, and should say %q", said, c.objection)
			}
		})
	}
}

func TestASeedDecidesThePlan(t *testing.T) {
	plan := func(seed uint64) []round {
		rounds := newPlan(seed, 10, 5)
		for i := range rounds {
			rounds[i].fault.do = nil // Functions never compare equal.
		}
		return rounds
	}
	if !reflect.DeepEqual(plan(1), plan(1)) || reflect.DeepEqual(plan(1), plan(2)) {
		t.Error("the plan does not follow from the seed")
	}
}
