package view

import (
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Reservation is a reservation in JSON.
type Reservation struct {
	ID          string    `json:"id"`
	Node        string    `json:"node"`
	User        string    `json:"user"`
	State       string    `json:"state"`
	Maintenance bool      `json:"maintenance"`
	Reason      string    `json:"reason,omitempty"`
	StartsAt    time.Time `json:"starts_at"`
	EndsAt      time.Time `json:"ends_at"`
}

// OfReservation converts a reservation.
func OfReservation(r *kilnv1.Reservation) Reservation {
	return Reservation{ID(r.GetId()), r.GetNode(), r.GetUser(), describe.ReservationState(r, time.Now()), r.GetMaintenance(), r.GetReason(),
		timeOf(r.GetStartsAt()), timeOf(r.GetEndsAt())}
}

// ReservationLine writes one reservation as a sentence.
func ReservationLine(out *term.Stream, r *kilnv1.Reservation) {
	now, sooner := time.Now(), ""
	if describe.ReservationState(r, now) == "in-line" {
		sooner = " It moves up if the node is released early."
	}
	out.Linef("Reservation %d: %s is %s.%s", r.GetId(), r.GetNode(), describe.Reservation(r, now), sooner)
}

// Reservations writes a row for each reservation.
func Reservations(out *term.Stream, reservations []*kilnv1.Reservation) {
	now := time.Now()
	out.Table([]string{"ID", "NODE", "USER", "STATE", "FROM", "UNTIL", "REASON"}, Each(reservations, func(r *kilnv1.Reservation) []string {
		user := r.GetUser()
		if r.GetMaintenance() {
			user = "(maintenance)"
		}
		return []string{ID(r.GetId()), r.GetNode(), user, describe.ReservationState(r, now),
			prose.Clock(r.GetStartsAt().AsTime(), now), prose.Clock(r.GetEndsAt().AsTime(), now), term.OneLine(r.GetReason(), false)}
	}))
}
