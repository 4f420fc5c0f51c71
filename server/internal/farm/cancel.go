package farm

import (
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

// Cancel ends a build's queued jobs, and has its running ones stopped. A build that has ended stays as it is.
func (f *Farm) Cancel(caller *kilnv1.Token, id uint64) (*kilnv1.Build, error) {
	record, err := f.Build(id)
	if err != nil {
		return nil, err
	}
	if err := auth.CheckOwner(caller, record, "cancel"); err != nil {
		return nil, err
	}
	if err := f.change(func(b *batch) error { b.cancel(id, caller.GetUser()); return nil }); err != nil {
		return nil, err
	}
	return f.Build(id)
}

func (b *batch) cancel(id uint64, user string) {
	if active := b.farm.builds[id]; active != nil {
		b.cancelJobs(user, active.jobs...)
	}
}

// cancelJobs cancels jobs, and also the jobs lower in their stack that were started only for them.
func (b *batch) cancelJobs(by string, jobs ...*job) {
	for _, j := range jobs {
		b.cancelJob(by, j)
		for _, used := range b.awaitedJobs(j) {
			if used.build.header.GetOnlyForUse() && used.build.header.GetOwner() == j.build.header.GetOwner() && !b.isWaitedFor(used) {
				b.cancelJobs(by, used)
			}
		}
	}
}

func (b *batch) cancelJob(by string, j *job) {
	if !b.record(j).GetState().Ended() {
		b.edit(j, func(record *kilnv1.Job) { j.cancel(record, by) })
		b.afterCommit(j.stopIfCancelled)
	}
}

func (j *job) cancel(record *kilnv1.Job, user string) {
	record.CancelledBy = user
	if record.GetState() == queued {
		record.State, record.Reason = cancelled, "cancelled by "+user
	} else if j.nodes[0].session == nil { // It is told when it comes back.
		giveUp(record, "cancelled while the node was offline", j.log.Size())
	}
}

func (j *job) stopIfCancelled() {
	if user := j.record.GetCancelledBy(); user != "" {
		stopOn(j.nodes, j.ref(), "cancelled by "+user)
	}
}
