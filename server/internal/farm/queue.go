package farm

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// maxListed bounds the running jobs of one answer, and the queued ones.
const maxListed = 1000

// Queue lists the running and the queued jobs of a user, or with "" of everyone.
func (f *Farm) Queue(user string) *kilnv1.GetQueueResponse {
	f.mu.Lock()
	defer f.mu.Unlock()
	reply, now := &kilnv1.GetQueueResponse{}, time.Now()
	var started, awaiting []*job
	for _, b := range f.builds {
		for _, j := range b.jobs {
			switch state := j.record.GetState(); {
			case !matchesFilter(user, b.header.GetOwner()):
			case state == running:
				reply.Running, started = reply.GetRunning()+1, append(started, j)
			case state == queued:
				reply.Queued++
				if waitsForJobs(j.record) {
					awaiting = append(awaiting, j)
				}
			}
		}
	}
	var line []*job
	for _, id := range f.scheduler.Line(user, maxListed, now) {
		// The scheduler may already know of changes that are not stored yet.
		if b := f.builds[id.Build]; b != nil && b.jobs[id.Index].record.GetState() == queued && !waitsForJobs(b.jobs[id.Index].record) {
			line = append(line, b.jobs[id.Index])
		}
	}
	for _, jobs := range [][]*job{byAge(started), append(line, byAge(awaiting)...)} {
		for _, j := range jobs[:min(len(jobs), maxListed)] {
			reply.Entries = append(reply.Entries, f.queueEntry(j, now))
		}
	}
	return reply
}

func byAge(jobs []*job) []*job {
	slices.SortFunc(jobs, func(a, b *job) int { return a.id().Compare(b.id()) })
	return jobs
}

func (f *Farm) queueEntry(j *job, now time.Time) *kilnv1.QueueEntry {
	header, record := j.build.header, f.jobView(j, now)
	entry := &kilnv1.QueueEntry{BuildId: header.GetId(), Job: record.GetName(), RecipeName: header.GetRecipeName(), Owner: header.GetOwner(),
		Priority: header.GetPriority(), State: record.GetState(), Since: header.GetCreatedAt(), Reason: record.GetReason(), Outlook: record.GetOutlook()}
	if record.GetState() == running {
		entry.Node, entry.Since, entry.EndsAt = record.LastAttempt().GetNode(), record.LastAttempt().GetStartedAt(), optionalTime(expectedEnd(record))
	}
	if names := record.LastAttempt().NodeNames(); len(names) > 1 && record.GetState() == running {
		entry.Reason = cmp.Or(entry.GetReason(), "with "+prose.FirstFew(names[1:], maxNamed, ", "))
	}
	return entry
}

func optionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func outlookMessage(outlook schedule.Outlook) *kilnv1.Outlook {
	message := &kilnv1.Outlook{StartsAt: optionalTime(outlook.Starts.Round(time.Second))}
	for user, jobs := range outlook.Ahead {
		message.Ahead = append(message.Ahead, &kilnv1.JobsOfUser{User: user, Jobs: int32(jobs)})
	}
	slices.SortFunc(message.GetAhead(), func(a, b *kilnv1.JobsOfUser) int {
		return cmp.Or(cmp.Compare(b.GetJobs(), a.GetJobs()), cmp.Compare(a.GetUser(), b.GetUser()))
	})
	return message
}

// FreeNodes counts the nodes that could start a user's job now.
func (f *Farm) FreeNodes(user string, wanted *kilnv1.Requirements) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.scheduler.FreeNodes(user, schedule.NewNeed(wanted), time.Now())
}
