package farm

import (
	"errors"
	"fmt"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/store"
)

// awaitedUse returns the first of a job's uses that has yet to be built, or nil.
func awaitedUse(record *kilnv1.Job) *kilnv1.Use {
	if i := slices.IndexFunc(record.GetUses(), isAwaited); i >= 0 {
		return record.GetUses()[i]
	}
	return nil
}

func isAwaited(use *kilnv1.Use) bool { return use.GetInstalledTree() == nil }

// registerUser adds a job to the usedBy list of each build that it waits for.
func (f *Farm) registerUser(j *job) {
	for _, use := range j.record.GetUses() {
		if used := f.builds[use.GetBuildId()]; used != nil && isAwaited(use) {
			used.usedBy = append(used.usedBy, j)
		}
	}
}

// awaitedJobs returns the jobs whose installed files j has yet to get.
func (b *batch) awaitedJobs(j *job) (jobs []*job) {
	for _, use := range b.record(j).GetUses() {
		used := b.activeBuild(use.GetBuildId())
		if used == nil || !isAwaited(use) {
			continue
		}
		if i := slices.IndexFunc(used.jobs, func(other *job) bool { return other.record.GetName() == use.GetJob() }); i >= 0 {
			jobs = append(jobs, used.jobs[i])
		}
	}
	return jobs
}

// isWaitedFor reports whether a queued job needs what j will install.
func (b *batch) isWaitedFor(j *job) bool {
	awaits := func(use *kilnv1.Use) bool {
		return isAwaited(use) && use.GetBuildId() == j.build.header.GetId() && use.GetJob() == j.record.GetName()
	}
	return slices.ContainsFunc(append(b.createdJobs(), j.build.usedBy...), func(user *job) bool {
		return b.record(user).GetState() == queued && slices.ContainsFunc(b.record(user).GetUses(), awaits)
	})
}

// settleUses passes installed files to the jobs that wait for them, and ends the jobs whose wait can no longer succeed.
func (b *batch) settleUses() {
	for more := true; more; {
		users := b.createdJobs()
		for j, draft := range b.drafts {
			if draft.GetState().Ended() {
				users = append(users, j.build.usedBy...)
			}
		}
		more = false
		for _, j := range users {
			if b.record(j).GetState() == queued && awaitedUse(b.record(j)) != nil {
				b.settleUsesOf(j)
				more = more || b.record(j).GetState().Ended() // Others may wait for this one.
			}
		}
	}
}

func (b *batch) settleUsesOf(j *job) {
	for i, use := range b.record(j).GetUses() {
		if !isAwaited(use) || b.record(j).GetState().Ended() {
			continue
		}
		if used, err := b.usedJob(use); err != nil {
			b.edit(j, func(record *kilnv1.Job) { record.State, record.Reason = errored, err.Error() })
		} else if used.GetState().Ended() {
			b.edit(j, func(record *kilnv1.Job) { b.takeUse(record, record.GetUses()[i], used) })
		}
	}
}

// usedJob returns the record of the job that a use names, including the batch's changes.
func (b *batch) usedJob(use *kilnv1.Use) (*kilnv1.Job, error) {
	var records []*kilnv1.Job
	if active := b.activeBuild(use.GetBuildId()); active != nil {
		for _, j := range active.jobs {
			records = append(records, b.record(j))
		}
	} else if ended, err := b.farm.store.Build(use.GetBuildId()); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	} else if !ended.GetRemoved().GetOutputs() {
		records = ended.GetJobs()
	}
	if i := slices.IndexFunc(records, func(record *kilnv1.Job) bool { return record.GetName() == use.GetJob() }); i >= 0 {
		return records[i], nil
	}
	return nil, fmt.Errorf("it uses %s, and what build %d installed is no longer kept", use.GetName(), use.GetBuildId())
}

// takeUse gives a job the files that a used job installed. If the used job did not pass, the waiting job ends too.
func (b *batch) takeUse(record *kilnv1.Job, use *kilnv1.Use, used *kilnv1.Job) {
	end := func(state kilnv1.State, what string) {
		record.State, record.Reason = state, fmt.Sprintf("it uses %s, and %s of build %d %s", use.GetName(), used.GetName(), use.GetBuildId(), what)
	}
	attempt, wanted := used.LastAttempt(), record.GetRequirements()
	switch state := used.GetState(); {
	case state == failed, state == errored:
		end(state, state.Word())
	case state != passed:
		end(cancelled, "was "+state.Word())
	case attempt.GetResult().GetInstalledTree() == nil:
		end(failed, "installed nothing")
	case wanted.GetArch() != "" && wanted.GetArch() != attempt.GetArch():
		end(errored, "was built for "+attempt.GetArch()+"; give both targets the same arch")
	default:
		use.InstalledTree, use.Prefix, wanted.Arch = attempt.GetResult().GetInstalledTree(), attempt.GetResult().GetPrefix(), attempt.GetArch()
		use.Joined = attempt.GetResult().GetJoined()
		inherit(record, used)
		if lack := b.farm.missingHardware(schedule.NewNeed(wanted)); lack != "" {
			end(errored, "was built for "+attempt.GetArch()+", so "+lack)
		}
	}
}

// inherit adds what a used job was itself built with, unless the job has something else by that name.
func inherit(record, used *kilnv1.Job) {
	for _, theirs := range used.GetUses() {
		name := theirs.GetName()
		if !slices.ContainsFunc(record.GetUses(), func(own *kilnv1.Use) bool { return own.GetName() == name }) &&
			!slices.ContainsFunc(record.GetRequirements().GetSdks(), func(sdk *kilnv1.SdkRequirement) bool { return sdk.GetName() == name }) {
			record.Uses = append(record.Uses, &kilnv1.Use{Name: name, BuildId: theirs.GetBuildId(), Job: theirs.GetJob(),
				InstalledTree: theirs.GetInstalledTree(), Prefix: theirs.GetPrefix(), Indirect: true,
				Guard: theirs.GetGuard(), Commit: theirs.GetCommit(), Branch: theirs.GetBranch()})
		}
	}
}
