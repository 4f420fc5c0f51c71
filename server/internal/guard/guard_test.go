package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestTheForgeFollowsFromTheAddress(t *testing.T) {
	for _, c := range []struct {
		address string
		kind    kilnv1.ForgeKind
		want    string
	}{
		{"https://github.com/openucx/ucx.git", 0, "github https://api.github.com openucx/ucx"},
		{"git@github.com:open-mpi/ompi", 0, "github https://api.github.com open-mpi/ompi"},
		{"ssh://git@gitlab.lab.example:2222/a/b/c.git", 0, "gitlab https://gitlab.lab.example/api/v4 a/b/c"},
		{"https://code.example:8443/a/b", gitHub, "github https://code.example:8443/api/v3 a/b"},
		{"https://code.example/a/b", 0, "give --forge github"},
		{"http://gitlab.example/a/b", 0, "only to an API that has HTTPS"},
		{"https://github.com/a/b/c", 0, "like OWNER/NAME"},
		{"/srv/a", gitLab, "give --forge-url"},
	} {
		s := &kilnv1.Guard{Name: "g", Repository: c.address, Forge: &kilnv1.Forge{Kind: c.kind}}
		err := complete(s, &kilnv1.GuardSecrets{ForgeToken: "token"}, false)
		got := fmt.Sprint(s.GetForge().GetKind().Word(), " ", s.GetForge().GetApiUrl(), " ", s.GetForge().GetProject())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.address, got, c.want)
		}
	}
}

func TestSchedules(t *testing.T) {
	for text, valid := range map[string]bool{"30 2 * * *": true, "@daily": true, "CRON_TZ=UTC 0 0 * * 1": true, "TZ=UTC": false, "0 0 30 2 *": false, "nightly": false, " ": false} {
		if _, err := parseSchedule(text); (err == nil) != valid {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// jobIn returns a job in a state, or one that has failed with that word as its fingerprint, or one that waits for a node that is "away".
func jobIn(name, word string) *kilnv1.Job {
	job := &kilnv1.Job{Name: name, State: cmp.Or(kilnv1.State(kilnv1.State_value["STATE_"+strings.ToUpper(word)]), kilnv1.State_STATE_FAILED)}
	if word == "away" {
		job.State, job.Outlook = kilnv1.State_STATE_QUEUED, &kilnv1.Outlook{}
	}
	job.Attempts = []*kilnv1.Attempt{{Result: &kilnv1.Result{Findings: []*kilnv1.Finding{{Severity: finding.Error, Fingerprint: word, Summary: word}}}}}
	return job
}

func TestOnlyChangesAreAnnounced(t *testing.T) {
	for builds, want := range map[string]string{ //nolint:gosec // "passed" is no password.
		"passed passed, passed passed":           "",
		"passed passed, x x, x y, passed passed": "broke [a b] in 2 since 1; fixed [a b] in 4 since ",
		"passed passed, x y":                     "broke [a] in 2 since 1; broke [b] in 2 since 1",
		"x passed":                               "broke [a] in 1 since ",
		"passed passed, errored passed, x x":     "broke [a] in 3 since 1; broke [b] in 3 since 2",
		"x passed, cancelled passed, x passed":   "broke [a] in 1 since ",
		"passed passed, x running":               "",
		"passed passed, x away":                  "broke [a] in 2 since 1",
	} {
		d := new(guard).draft(nil)
		for i, states := range strings.Split(builds, ", ") {
			a, b, _ := strings.Cut(states, " ")
			due := &kilnv1.GuardRef{Kind: branch, Name: "main", Commit: fmt.Sprint(i + 1)}
			d.observe(refListing{refs: map[string]*kilnv1.GuardRef{due.Title(): due}}, func(*kilnv1.GuardRef) bool { return true })
			build := &kilnv1.Build{Id: uint64(i + 1), State: kilnv1.State_STATE_RUNNING, Jobs: []*kilnv1.Job{jobIn("a", a), jobIn("b", b)}}
			d.adopt(due, build)
			d.recordBuild(due.Title(), build, time.Now()) // As after a restart.
		}
		var got []string
		for _, c := range d.GetChanges() {
			got = append(got, fmt.Sprintf("%s %v in %d since %s", eventOf(c), c.GetJobs(), c.GetBuildId(), c.GetGoodCommit()))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", builds, got, want)
		}
	}
}

func TestACommitIsBlamedOnlyForItsOwnFailure(t *testing.T) {
	for later, want := range map[string]string{"x": "x by culprit", "y x": "x by culprit", "y": "y by "} {
		for _, searchEndsFirst := range []bool{true, false} {
			d, ref := new(guard).draft(nil), &kilnv1.GuardRef{Kind: branch, Name: "main", BuildId: 1}
			d.Refs[ref.Title()] = ref
			d.updateHealth(ref, &kilnv1.Build{Id: 1, Jobs: []*kilnv1.Job{jobIn("a", "x")}}, time.Now())
			job := jobIn("a", later[:1])
			result := job.LastAttempt().GetResult()
			result.Findings = append(result.Findings, &kilnv1.Finding{Severity: finding.Error, Fingerprint: later[len(later)-1:]})
			events := []func(){
				func() { d.updateHealth(ref, &kilnv1.Build{Id: 2, Jobs: []*kilnv1.Job{job}}, time.Now()) },
				func() {
					d.announce(slices.Repeat([]blame{{culprit: "culprit", words: "It is the culprit."}}, len(d.GetChanges()[0].GetJobs())))
				},
			}
			if searchEndsFirst {
				slices.Reverse(events)
			}
			events[0]()
			events[1]()
			if health := ref.GetHealth()["a"]; health.GetCause()+" by "+health.GetCulprit() != want {
				t.Errorf("x, and then %s: got %v, want %s", later, health, want)
			}
		}
	}
}

func TestABuildThatWaitsItsTurnIsNotSettled(t *testing.T) {
	now := time.Now()
	for wait, settled := range map[time.Duration]bool{time.Minute: false, 5 * time.Hour: true} {
		job := &kilnv1.Job{State: kilnv1.State_STATE_QUEUED, Outlook: &kilnv1.Outlook{StartsAt: timestamppb.New(now.Add(wait))}}
		if isSettled(&kilnv1.Build{Jobs: []*kilnv1.Job{job}}, now) != settled {
			t.Errorf("with %v to wait: want %t", wait, settled)
		}
	}
}

func TestPullRequestsThatCannotBeListedAreNotTakenForClosed(t *testing.T) {
	d, seen := new(guard).draft(nil), refListing{refs: map[string]*kilnv1.GuardRef{}}
	seen.add(&kilnv1.GuardRef{Kind: pull, Name: "7", Commit: "a"})
	seen.add(&kilnv1.GuardRef{Kind: tag, Name: "v1", Commit: "a"})
	d.begin(nil, seen)
	if slices.ContainsFunc(inOrder(d.GetRefs()), func(ref *kilnv1.GuardRef) bool { return ref.GetDue() != "" }) {
		t.Errorf("history is due: %v", d.GetRefs())
	}
	if d.observe(refListing{pullsErr: errors.New("down")}, nil); len(d.GetRefs()) != 1 || d.GetRefs()["pull 7"] == nil {
		t.Errorf("got %v", d.GetRefs())
	}
}
