package farm

import (
	"cmp"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// schedule tells the scheduler a job's state. The record may be uncommitted.
func (f *Farm) schedule(j *job, record *kilnv1.Job) {
	switch state, attempt := record.GetState(), record.LastAttempt(); {
	case state == queued && awaitedUse(record) == nil:
		f.scheduler.Queue(j.forScheduler(record))
	case state == running:
		f.scheduler.Start(schedule.Run{Job: j.forScheduler(record), Node: attempt.GetNode(), Devices: attempt.GetDevices(),
			Started: attempt.GetStartedAt().AsTime(), Ends: expectedEnd(record)})
	default:
		f.scheduler.Remove(j.id())
	}
}

// expectedEnd is zero for a job that may end at any moment.
func expectedEnd(record *kilnv1.Job) time.Time {
	attempt := record.LastAttempt()
	expected := attempt.GetResult().GetExpectedDuration()
	if expected == nil || record.GetCancelledBy() != "" {
		return time.Time{}
	}
	return attempt.GetStartedAt().AsTime().Add(expected.AsDuration())
}

func (j *job) forScheduler(record *kilnv1.Job) *schedule.Job {
	header := j.build.header
	entry := &schedule.Job{ID: j.id(), Owner: kilnv1.ShareOf(header.GetOwner()), Priority: int(header.GetPriority()), Need: schedule.NewNeed(record.GetRequirements()),
		PreferredArch: header.GetPreferredArch(), Workspace: record.GetWorkspace(), Seed: record.GetSeedWorkspace(),
		Image: string(record.GetImage().GetId()), Clean: record.GetClean(), Timeout: record.GetTimeout().AsDuration(),
		SubmittedAt: header.GetCreatedAt().AsTime(), QueuedAt: header.GetCreatedAt().AsTime()}
	for _, attempt := range spentAttempts(record) {
		entry.Tried, entry.QueuedAt = append(entry.Tried, attempt.GetNode()), attempt.GetFinishedAt().AsTime()
	}
	return entry
}

// dispatch runs an empty change, so that queued jobs are placed though no record has changed. If the store fails, jobs stay queued for the next commit.
func (f *Farm) dispatch() {
	if err := f.change(func(*batch) error { return nil }); err != nil {
		f.log.Error("cannot start jobs", zap.Error(err))
	}
}

// place ends each batch: it starts the queued jobs that there is room for.
func (f *Farm) place(b *batch, now time.Time) {
	calendarsDue := b.enforceReservations(now)
	plan := f.scheduler.Place(now)
	for _, run := range plan.Started {
		j, n := b.job(run.Job.ID), f.nodes[run.Node]
		b.edit(j, func(record *kilnv1.Job) {
			machine := b.nodeRecord(run.Node).GetMachine()
			record.State, record.Reason = running, ""
			record.Attempts = append(record.Attempts, &kilnv1.Attempt{
				Number: uint32(len(record.GetAttempts()) + 1), Node: run.Node, Arch: cmp.Or(emulatedArch(record), machine.GetArch()),
				Pool: machine.GetAllocation().GetPool(), Devices: run.Devices,
				Unsandboxed: machine.GetUnsandboxed(), OpenNetwork: machine.GetOpenNetwork(),
				AgentInstance: n.session.instance, StartedAt: timestamppb.New(now), Result: &kilnv1.Result{State: running},
			})
		})
		b.afterCommit(j.assign)
	}
	f.setWaits(plan.Waits)
	f.review.Stop()
	if due := sooner(plan.Review, calendarsDue); !due.IsZero() {
		f.review.Reset(due.Sub(now))
	}
}

// setWaits tells the watchers of each job whose wait for a warm node has begun, changed or ended.
func (f *Farm) setWaits(waits map[schedule.JobID]schedule.Wait) {
	for _, either := range []map[schedule.JobID]schedule.Wait{f.waits, waits} {
		for id := range either {
			if b := f.builds[id.Build]; b != nil && f.waits[id] != waits[id] {
				b.changed.Notify()
			}
		}
	}
	f.waits = waits
}

// awaited reports whether any job is waiting for this node although other nodes are free.
func (f *Farm) awaited(node string) bool {
	for _, wait := range f.waits {
		if wait.Node == node {
			return true
		}
	}
	return false
}

// assign sends a running job to its agent. An agent that has just gone offline gets the job when it reconnects.
func (j *job) assign() {
	if j.node == nil || j.node.session == nil {
		return
	}
	need, machine := schedule.NewNeed(j.record.GetRequirements()), j.node.record.GetMachine()
	assignment := &kilnv1.Assignment{Attempt: j.ref(), JobName: j.record.GetName(), Owner: j.build.header.GetOwner(),
		Workspace: j.record.GetWorkspace(), SeedWorkspace: j.record.GetSeedWorkspace(), LogLimit: j.node.session.farm.limits.GetLogBytes(),
		Image: j.record.GetImage(), Emulate: emulatedArch(j.record), Uses: j.record.GetUses(), Exclusive: j.record.GetRequirements().GetExclusive(),
		Gpus: j.assignDevices(machine.GetGpus()), RdmaDevices: j.assignDevices(machine.GetRdmaDevices())}
	if assignment.GetImage() == nil {
		assignment.Sdks, assignment.Compiler = need.SDKs(machine), need.Compiler(machine)
	}
	j.node.session.post(outgoing{&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_Assignment{Assignment: assignment}}, j.record.GetTarget()})
}

// assignDevices picks the devices for a job's attempt.
func (j *job) assignDevices(devices []*kilnv1.Device) []*kilnv1.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d *kilnv1.Device) bool { return !slices.Contains(j.record.LastAttempt().GetDevices(), d.GetId()) })
}
