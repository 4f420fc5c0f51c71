package guard

import (
	"maps"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// RecordRetry attaches a retry to the ref whose newest build it repeats, if there is one. A second call changes nothing.
func (gs *Guards) RecordRetry(retry *kilnv1.Build) error {
	g, _ := gs.find(retry.GetGuard())
	if g == nil {
		return nil
	}
	original := g.originalOf(retry.GetId())
	return g.update(func(d *draft) {
		for _, ref := range d.GetRefs() {
			isNew := retry.GetId() > ref.GetBuildId() && !slices.Contains(ref.GetRetries(), retry.GetId())
			if isNew && ref.GetBuildCommit() == retry.GetCommit() && g.originalOf(ref.GetBuildId()) == original {
				ref.Retries = append(ref.Retries, retry.GetId())
			}
		}
	})
}

// originalOf returns the first build of a chain of retries.
func (g *guard) originalOf(id uint64) uint64 {
	if build, _ := g.Farm.Build(id); build.GetRetryOf() != 0 {
		return g.originalOf(build.GetRetryOf())
	}
	return id
}

func awaitsRetry(ref *kilnv1.GuardRef) bool { return len(ref.GetRetries()) > 0 && !isBuilding(ref) }

func (g *guard) followRetry(ref *kilnv1.GuardRef) {
	id := ref.GetRetries()[0]
	retry, _ := g.Farm.Build(id) // Its follower hears of an error too.
	if g.updateUntilSaved(func(d *draft) { d.adoptRetry(ref.Title(), id, retry.GetJobs()) }) {
		g.workers.Go(func() { g.follow(ref.Title(), id) })
	}
}

// adoptRetry makes a retry its ref's newest build. The jobs that it leaves out keep their states.
func (d *draft) adoptRetry(title string, id uint64, jobs []*kilnv1.Job) {
	ref := d.GetRefs()[title]
	if !awaitsRetry(ref) {
		return
	}
	ref.BuildId, ref.BuildState, ref.Retries = id, kilnv1.State_STATE_QUEUED, ref.GetRetries()[1:]
	for _, job := range jobs {
		delete(ref.JobStates, job.GetName())
	}
}

// stateWith returns the state to report for a build. A retry of some jobs does not hide the failures of the others.
func stateWith(build *kilnv1.Build, jobs map[string]kilnv1.State) kilnv1.State {
	states := slices.Collect(maps.Values(jobs))
	for _, worst := range []kilnv1.State{kilnv1.State_STATE_FAILED, kilnv1.State_STATE_ERRORED, kilnv1.State_STATE_CANCELLED} {
		if build.GetRetryOf() != 0 && build.GetState().Ended() && slices.Contains(states, worst) {
			return worst
		}
	}
	return build.GetState()
}
