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
	case state == queued && !waitsForJobs(record):
		f.scheduler.Queue(j.forScheduler(record))
	case state == running:
		var runs []schedule.Run
		job := j.forScheduler(record)
		for _, part := range attempt.AllNodes() {
			runs = append(runs, schedule.Run{Job: job.InGroup(int(part.GetGroup())), Node: part.GetName(), Devices: part.GetDevices(),
				Started: attempt.GetStartedAt().AsTime(), Ends: expectedEnd(record)})
		}
		f.scheduler.Start(runs...)
	default:
		f.scheduler.Remove(j.id())
	}
}

// waitsForJobs reports whether a job needs what other jobs have yet to install.
func waitsForJobs(record *kilnv1.Job) bool {
	return awaitedUse(record) != nil || len(record.GetWaitsFor()) > 0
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
	entry := &schedule.Job{ID: j.id(), Owner: kilnv1.ShareOf(header.GetOwner()), Priority: int(header.GetPriority()), Need: j.need(record),
		PreferredArch: header.GetPreferredArch(), Workspace: record.GetWorkspace(), Seed: record.GetSeedWorkspace(),
		Image: string(record.GetImage().GetId()), Clean: record.GetClean(), Timeout: record.GetTimeout().AsDuration(),
		SubmittedAt: header.GetCreatedAt().AsTime(), QueuedAt: header.GetCreatedAt().AsTime()}
	for _, attempt := range spentAttempts(record) {
		entry.QueuedAt = attempt.GetFinishedAt().AsTime()
		for _, part := range attempt.AllNodes() {
			entry.Tried = append(entry.Tried, part.GetName())
		}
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
	for _, runs := range plan.Started {
		j := b.job(runs[0].Job.ID)
		b.edit(j, func(record *kilnv1.Job) {
			record.State, record.Reason, record.Attempts = running, "", append(record.Attempts, b.newAttempt(record, runs))
		})
		b.afterCommit(func() {
			for _, n := range j.nodes {
				j.assign(n)
			}
		})
	}
	f.setWaits(plan.Waits)
	f.review.Stop()
	if due := sooner(plan.Review, calendarsDue); !due.IsZero() {
		f.review.Reset(due.Sub(now))
	}
}

func (b *batch) newAttempt(record *kilnv1.Job, runs []schedule.Run) *kilnv1.Attempt {
	var parts []*kilnv1.RunNode
	for _, run := range runs {
		machine, wanted := b.nodeRecord(run.Node).GetMachine(), record.GetRequirements()
		if record.GetRun() != nil {
			wanted = record.GetRun().GetGroups()[run.Group].GetRequirements()
		}
		parts = append(parts, &kilnv1.RunNode{Name: run.Node, Group: uint32(run.Group), Arch: cmp.Or(emulatedArch(wanted), machine.GetArch()),
			AgentInstance: b.farm.nodes[run.Node].session.instance, Devices: run.Devices, Pool: machine.GetAllocation().GetPool()})
	}
	first, machine := parts[0], b.nodeRecord(runs[0].Node).GetMachine()
	attempt := &kilnv1.Attempt{Number: uint32(len(record.GetAttempts()) + 1), StartedAt: timestamppb.New(runs[0].Started), Result: &kilnv1.Result{State: running},
		Node: first.GetName(), Arch: first.GetArch(), AgentInstance: first.GetAgentInstance(), Devices: first.GetDevices(), Pool: first.GetPool(),
		Unsandboxed: machine.GetUnsandboxed(), OpenNetwork: machine.GetOpenNetwork()}
	if record.GetRun() != nil {
		attempt.Nodes = parts
	}
	return attempt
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

// assign sends a running job to one of its agents. An agent that has just gone offline gets the job when it reconnects.
func (j *job) assign(n *node) {
	if !slices.Contains(j.nodes, n) || n.session == nil {
		return
	}
	record, machine := j.onNode(n.record.GetName()), n.record.GetMachine()
	part, index := record.LastAttempt().On(n.record.GetName())
	assigned := func(devices []*kilnv1.Device) []*kilnv1.Device {
		return slices.DeleteFunc(slices.Clone(devices), func(d *kilnv1.Device) bool { return !slices.Contains(part.GetDevices(), d.GetId()) })
	}
	assignment := &kilnv1.Assignment{Attempt: j.ref(), JobName: record.GetName(), Owner: j.build.header.GetOwner(),
		Workspace: record.GetWorkspace(), SeedWorkspace: record.GetSeedWorkspace(), LogLimit: n.session.farm.limits.GetLogBytes(),
		Image: record.GetImage(), Emulate: emulatedArch(record.GetRequirements()), Uses: record.GetUses(), Exclusive: record.GetRequirements().GetExclusive(),
		Gpus: assigned(machine.GetGpus()), RdmaDevices: assigned(machine.GetRdmaDevices())}
	if need := schedule.NewNeed(record.GetRequirements()); assignment.GetImage() == nil {
		assignment.Sdks, assignment.Compiler = need.SDKs(machine), need.Compiler(machine)
	}
	if record.GetRun() != nil {
		assignment.Run = &kilnv1.RunAssignment{Run: record.GetRun(), Node: uint32(index)}
	}
	n.session.post(outgoing{&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_Assignment{Assignment: assignment}}, j.record.GetTarget()})
}
