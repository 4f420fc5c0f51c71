package describe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// RoughlyUntil formats the time until t, like "~5m". It is empty if t is nil.
func RoughlyUntil(t *timestamppb.Timestamp, now time.Time) string {
	switch left := t.AsTime().Sub(now); {
	case t == nil:
		return ""
	case left < time.Minute:
		return "<1m"
	case left < 2*time.Hour:
		return fmt.Sprintf("~%.0fm", left.Minutes())
	default:
		return fmt.Sprintf("~%.0fh", left.Hours())
	}
}

// WhoIsAhead says whose jobs are ahead in the queue, like "3 of USER".
func WhoIsAhead(o *kilnv1.Outlook) string {
	const maxNamed = 3
	var counts []string
	var rest int32
	for i, j := range o.GetAhead() {
		if i < maxNamed {
			counts = append(counts, fmt.Sprintf("%d of %s", j.GetJobs(), j.GetUser()))
		} else {
			rest += j.GetJobs()
		}
	}
	if rest > 0 {
		counts = append(counts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(counts, ", ")
}

// QueueOutlook returns "3 of USER ahead; starts in ~5m", or as much of that as is known.
func QueueOutlook(o *kilnv1.Outlook, now time.Time) string {
	var parts []string
	if len(o.GetAhead()) > 0 {
		parts = append(parts, WhoIsAhead(o)+" ahead")
	}
	if o.GetStartsAt() != nil {
		parts = append(parts, "starts in "+RoughlyUntil(o.GetStartsAt(), now))
	}
	return strings.Join(parts, "; ")
}

// Reason returns the reason for a job's state. For a queued job, it adds who is ahead and when the job may start.
func Reason(j *kilnv1.Job, now time.Time) string {
	return strings.Join(slices.DeleteFunc([]string{j.GetReason(), QueueOutlook(j.GetOutlook(), now)}, func(part string) bool { return part == "" }), "; ")
}

const reservationActive = "active"

// ReservationState is one of "planned", "in-line", "active" and "ended".
func ReservationState(r *kilnv1.Reservation, now time.Time) string {
	// This machine's clock may be a little behind the coordinator's.
	if created := r.GetCreatedAt().AsTime(); now.Before(created) {
		now = created
	}
	switch {
	case !r.GetEndsAt().AsTime().After(now):
		return "ended"
	case !r.GetStartsAt().AsTime().After(now):
		return reservationActive
	case r.GetNextInLine():
		return "in-line"
	}
	return "planned"
}

// Reservation describes a reservation in words that follow "the node is".
func Reservation(r *kilnv1.Reservation, now time.Time) string {
	text := r.Purpose()
	if ReservationState(r, now) != reservationActive {
		text += " from " + prose.Clock(r.GetStartsAt().AsTime(), now)
	}
	return text + " until " + prose.Clock(r.GetEndsAt().AsTime(), now)
}
