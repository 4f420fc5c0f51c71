package view

import (
	"fmt"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// QueueEntry is a running or queued job in JSON.
type QueueEntry struct {
	Build    string    `json:"build"`
	Job      string    `json:"job"`
	Recipe   string    `json:"recipe"`
	Owner    string    `json:"owner"`
	Priority int32     `json:"priority"`
	State    string    `json:"state"`
	Since    time.Time `json:"since"`
	Agent    string    `json:"agent,omitempty"`
	EndsAt   time.Time `json:"ends_at,omitzero"`
	Reason   string    `json:"reason,omitempty"`
	Outlook
}

// Outlook is the forecast for a queued job in JSON.
type Outlook struct {
	Ahead    []JobsOfUser `json:"ahead,omitempty"`
	StartsAt time.Time    `json:"starts_at,omitzero"`
}

// JobsOfUser is a count in JSON.
type JobsOfUser struct {
	User string `json:"user"`
	Jobs int32  `json:"jobs"`
}

// OfQueueEntry converts an entry.
func OfQueueEntry(e *kilnv1.QueueEntry) QueueEntry {
	return QueueEntry{ID(e.GetBuildId()), e.GetJob(), e.GetRecipeName(), e.GetOwner(), e.GetPriority(), e.GetState().Word(), timeOf(e.GetSince()),
		e.GetNode(), timeOf(e.GetEndsAt()), e.GetReason(), ofOutlook(e.GetOutlook())}
}

func ofOutlook(o *kilnv1.Outlook) Outlook {
	return Outlook{Each(o.GetAhead(), func(j *kilnv1.JobsOfUser) JobsOfUser { return JobsOfUser{j.GetUser(), j.GetJobs()} }), timeOf(o.GetStartsAt())}
}

// Queue writes a row for each job.
func Queue(out *term.Stream, entries []*kilnv1.QueueEntry) {
	now := time.Now()
	out.Table([]string{"BUILD", "JOB", "OWNER", "STATE", "FOR", "LEFT", "AHEAD", "WHERE, OR WHY NOT"}, Each(entries, func(e *kilnv1.QueueEntry) []string {
		status, due, where := state(out, e.GetState()), e.GetOutlook().GetStartsAt(), e.GetReason()
		if e.GetPriority() != 0 {
			status += fmt.Sprintf(" %+d", e.GetPriority())
		}
		if e.GetState() == kilnv1.State_STATE_RUNNING {
			due, where = e.GetEndsAt(), withReason(e.GetNode(), e.GetReason())
		}
		return []string{ID(e.GetBuildId()), e.GetRecipeName() + " " + e.GetJob(), e.GetOwner(), status, prose.WholeSeconds(describe.Between(e.GetSince(), nil, now)),
			describe.RoughlyUntil(due, now), describe.WhoIsAhead(e.GetOutlook()), term.OneLine(where, false)}
	}))
}
