package guard

import (
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// follow updates the record, and with it the commit statuses, until a build has ended.
func (g *guard) follow(title string, id uint64) {
	for {
		err := g.Farm.Watch(g.life, &kilnv1.WatchBuildRequest{Id: id}, func(news *kilnv1.WatchBuildResponse) error {
			mismatch, err := g.compareWithWarm(news.GetBuild())
			if err != nil {
				g.log.Warn("cannot compare a clean build with a warm one", zap.Uint64("build", id), zap.Error(err))
			}
			return g.update(func(d *draft) { d.noteMismatch(title, mismatch); d.recordBuild(title, news.GetBuild(), time.Now()) })
		})
		if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Kind == refusal.NotFound {
			err = g.update(func(d *draft) { d.forgetBuild(title, id) })
		}
		if err == nil || !g.await(nil, 10*time.Second) {
			return
		}
		g.log.Error("cannot follow a build", zap.Uint64("build", id), zap.Error(err))
	}
}

// refuse records why a ref's build has not started, and says so on the forge once.
func (d *draft) refuse(due *kilnv1.GuardRef, cause error) {
	const longest = 600
	ref := d.GetRefs()[due.Title()]
	if ref.GetDue() != due.GetDue() {
		return
	}
	ref.Trouble = finding.Printable(cause.Error(), longest)
	if ref.GetRefusedCommit() != ref.GetCommit() {
		ref.RefusedCommit = ref.GetCommit()
		d.post(ref, &kilnv1.CommitStatus{Commit: ref.GetCommit(), State: kilnv1.State_STATE_ERRORED, Description: "Not built: " + ref.GetTrouble()})
	}
}

// adopt makes a build its ref's newest. The ref may have moved on, or gone, since it was due.
func (d *draft) adopt(due *kilnv1.GuardRef, build *kilnv1.Build) {
	ref := d.GetRefs()[due.Title()]
	if ref == nil {
		ref = &kilnv1.GuardRef{Kind: due.GetKind(), Name: due.GetName(), ForgeRef: due.GetForgeRef(), Gone: true}
		d.Refs[due.Title()] = ref
	}
	if ref.GetDue() == due.GetDue() {
		ref.Due, ref.Trouble = "", ""
	}
	if ref.GetRefusedCommit() == due.GetCommit() {
		d.post(ref, &kilnv1.CommitStatus{Commit: due.GetCommit(), State: kilnv1.State_STATE_PASSED, Description: "The build has started.", Url: d.link(build.GetId())})
	}
	ref.BuildId, ref.BuildCommit, ref.BuildState = build.GetId(), due.GetCommit(), kilnv1.State_STATE_QUEUED
	ref.RefusedCommit, ref.JobStates, ref.Retries = "", nil, nil
	d.recordBuild(due.Title(), build, time.Now())
}

// recordBuild posts a status for each job that has changed its state.
func (d *draft) recordBuild(title string, build *kilnv1.Build, now time.Time) {
	ref := d.GetRefs()[title]
	if ref.GetBuildId() != build.GetId() || !isBuilding(ref) {
		return
	}
	states := map[string]kilnv1.State{}
	maps.Copy(states, ref.GetJobStates())
	for _, job := range build.GetJobs() {
		states[job.GetName()] = job.GetState()
		if job.GetState() != ref.GetJobStates()[job.GetName()] {
			d.postJob(ref, job.GetName(), job.GetState(), statusText(job))
		}
	}
	ref.BuildState, ref.JobStates = stateWith(build, states), states
	if isSettled(build, now) {
		d.updateHealth(ref, build, now)
	}
	d.forgetIfGone(ref)
}

// forgetBuild sends the last statuses of a build that retention removed before the guard saw it end.
func (d *draft) forgetBuild(title string, id uint64) {
	if ref := d.GetRefs()[title]; ref.GetBuildId() == id {
		d.closeJobs(ref, kilnv1.State_STATE_ERRORED, "The build is no longer kept.")
		d.forgetIfGone(ref)
	}
}
