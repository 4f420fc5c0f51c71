package chaos

import (
	"fmt"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	passed    = kilnv1.State_STATE_PASSED
	failed    = kilnv1.State_STATE_FAILED
	errored   = kilnv1.State_STATE_ERRORED
	cancelled = kilnv1.State_STATE_CANCELLED

	mostAttempts = 3
)

// judge returns the ways in which a history breaks the promises of docs/faults.md. It looks at nothing else.
func judge(h *history) []string {
	objections := slices.Clone(h.mishaps)
	for pid, command := range h.leftovers {
		objections = append(objections, fmt.Sprintf("process %d is left: %s", pid, command))
	}
	made := map[string][]storedBuild{}
	for _, build := range h.stored {
		name := scriptNameOf(build.Build)
		made[name] = append(made[name], build)
	}
	owners := map[uint64]string{}
	for _, a := range h.accounts {
		for _, id := range a.ids {
			if other := owners[id]; other != "" && other != a.name {
				objections = append(objections, fmt.Sprintf("%s and %s were both given the number %d", other, a.name, id))
			}
			owners[id] = a.name
		}
		if builds := made[a.name]; a.undone {
			objections = append(objections, judgeUndone(h, a, builds)...)
		} else if len(builds) != 1 {
			objections = append(objections, fmt.Sprintf("%s made %d builds", a.name, len(builds)))
		} else {
			objections = append(objections, (&trial{history: h, account: a, build: builds[0]}).hold()...)
		}
		delete(made, a.name)
	}
	for _, builds := range made {
		objections = append(objections, fmt.Sprintf("nobody asked for build %d", builds[0].GetId()))
	}
	return objections
}

// trial judges one build.
type trial struct {
	history    *history
	account    *account
	build      storedBuild
	objections []string
}

func (t *trial) objectf(format string, args ...any) {
	t.objections = append(t.objections, fmt.Sprintf("build %d (%s): ", t.build.GetId(), t.account.name)+fmt.Sprintf(format, args...))
}

func (t *trial) hold() []string {
	t.checkAnswers()
	if !slices.EqualFunc(t.build.GetJobs(), t.account.jobs, func(j *kilnv1.Job, s jobScript) bool { return j.GetName() == s.name }) {
		t.objectf("its jobs are not those of its recipe")
		return t.objections
	}
	if want := stateOf(t.build.GetJobs()); t.build.GetState() != want {
		t.objectf("it is %s, and its jobs call for %s", t.build.GetState().Word(), want.Word())
	}
	for i, job := range t.build.GetJobs() {
		t.checkResult(job, t.account.jobs[i])
		t.checkAttempts(job)
		t.checkLog(job, t.account.jobs[i])
	}
	t.checkCopies()
	return t.objections
}

func (t *trial) checkAnswers() {
	if slices.ContainsFunc(t.account.ids, func(id uint64) bool { return id != t.build.GetId() }) {
		t.objectf("its submits were answered with %v", t.account.ids)
	}
	if len(t.account.sightings) == 0 {
		t.objectf("nobody saw it end")
	}
	stored := outcomeOf(t.build.Build)
	for _, s := range t.account.sightings {
		if s.outcome.String() != stored.String() {
			t.objectf("%s saw it %v, and the store has it %v", s.observer, s.outcome, stored)
		}
	}
}

func stateOf(jobs []*kilnv1.Job) kilnv1.State {
	for _, state := range []kilnv1.State{failed, cancelled, errored} {
		if slices.ContainsFunc(jobs, func(j *kilnv1.Job) bool { return j.GetState() == state }) {
			return state
		}
	}
	return passed
}

func (t *trial) checkResult(job *kilnv1.Job, s jobScript) {
	var right bool
	switch state, last := job.GetState(), job.LastAttempt().GetResult().GetState(); state {
	case passed:
		right = s.ending == passes && last == passed
	case failed:
		right = s.ending == fails && last == failed
	case cancelled:
		right = t.account.cancel != never && last != passed && last != failed
	case errored:
		right = len(job.GetAttempts()) == mostAttempts && last == errored
	case kilnv1.State_STATE_SKIPPED:
		right = s.isRun && t.build.GetJobs()[0].GetState() != passed && len(job.GetAttempts()) == 0
	default:
	}
	if !right {
		t.objectf("%s, which ends with %q, is %s after %d attempts: %s", s.name, s.ending, job.GetState().Word(), len(job.GetAttempts()), job.GetReason())
	}
}

func (t *trial) checkAttempts(job *kilnv1.Job) {
	attempts := job.GetAttempts()
	if runs := t.history.runs[jobID{t.account.name, job.GetName()}]; runs > len(attempts) || len(attempts) > mostAttempts {
		t.objectf("%s ran %d times in %d attempts", job.GetName(), runs, len(attempts))
	}
	for i, attempt := range attempts {
		switch result, isLast := attempt.GetResult(), i == len(attempts)-1; {
		case isLast && job.GetState() != errored:
		case result.GetState() != errored:
			t.objectf("%s went on after attempt %d was %s", job.GetName(), i+1, result.GetState().Word())
		case !t.history.hitAgentOf(attempt):
			t.objectf("attempt %d of %s was lost, though no fault hit %s: %s", i+1, job.GetName(), strings.Join(attempt.NodeNames(), " or "), result.GetReason())
		}
	}
}

// hitAgentOf can compare the coordinator's times with the test's, since they share a clock.
func (h *history) hitAgentOf(attempt *kilnv1.Attempt) bool {
	return slices.ContainsFunc(h.blows, func(b blow) bool {
		return slices.Contains(attempt.NodeNames(), b.node) && b.from.Before(attempt.GetFinishedAt().AsTime()) && b.until.After(attempt.GetStartedAt().AsTime())
	})
}
