package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type reservationsPage struct {
	Days    int
	Periods []int
	// Start and End bound the timeline, so that a click on it can name a time.
	Start, End time.Time
	Timeline   timeline
	Rows       []reservationRow

	MayReserve, MayMaintain bool
	Nodes                   []nodeChoice
	Arches                  []string
	Form                    reservationForm
}

// A nodeChoice is a node that can be reserved. State is "" if it is free for work now.
type nodeChoice struct{ Name, State string }

func newNodeChoice(n *kilnv1.Node) nodeChoice {
	switch {
	case n.GetState() != kilnv1.NodeState_NODE_STATE_ONLINE:
		return nodeChoice{n.GetName(), n.GetState().Word()}
	case n.GetRunningJobs() > 0:
		return nodeChoice{n.GetName(), "busy"}
	}
	return nodeChoice{Name: n.GetName()}
}

type reservationRow struct {
	*kilnv1.Reservation
	Status      string
	From, Until moment
	MayChange   bool
}

func daysShown(v *visit) int { return min(cmp.Or(v.number("days"), 2), 31) }

func serveReservations(v *visit) error {
	listed, err := v.api.ListReservations(v.ctx, &kilnv1.ListReservationsRequest{})
	if err != nil {
		return err
	}
	reply, err := v.api.ListNodes(v.ctx, &kilnv1.ListNodesRequest{})
	if err != nil {
		return err
	}
	nodes := slices.DeleteFunc(reply.GetNodes(), func(n *kilnv1.Node) bool { return n.GetMachine().GetAllocation() != nil })
	body := reservationsPage{Days: daysShown(v), Periods: []int{1, 2, 7, 31}, Form: reservationFormOf(v), Rows: rowsOf(v, listed.GetReservations(), newReservationRow),
		MayReserve: v.may(kilnv1.LabService_CreateReservation_FullMethodName), MayMaintain: v.isAdmin(),
		Nodes: each(nodes, newNodeChoice), Arches: distinct(nodes, func(n *kilnv1.Node) string { return n.GetMachine().GetArch() })}
	body.Start, body.End = v.now, v.now.AddDate(0, 0, body.Days)
	body.Timeline = reservationTimeline(v, body.Nodes, listed.GetReservations(), body.Days)
	return v.show(page{Template: "reservations", Title: "Reservations", Section: "/reservations", Refresh: seldom, Body: body})
}

func (v *visit) isAdmin() bool { return v.caller.GetRole() == kilnv1.Role_ROLE_ADMIN }

func newReservationRow(v *visit, r *kilnv1.Reservation) reservationRow {
	return reservationRow{r, describe.ReservationState(r, v.now), v.clock(r.GetStartsAt()), v.clock(r.GetEndsAt()),
		v.isAdmin() || r.GetUser() == v.caller.GetUser() && !r.GetMaintenance() && v.may(kilnv1.LabService_ReleaseReservation_FullMethodName)}
}

// reservationTimeline draws the reservations of the coming days, starting now.
func reservationTimeline(v *visit, nodes []nodeChoice, reservations []*kilnv1.Reservation, days int) timeline {
	whole := v.now.AddDate(0, 0, days).Sub(v.now)
	bars := map[string][]bar{}
	for _, r := range reservations {
		start, end := share(r.GetStartsAt().AsTime().Sub(v.now), whole), share(r.GetEndsAt().AsTime().Sub(v.now), whole)
		b := bar{At: start, Width: end - start, Class: "theirs", Label: r.GetUser(), Title: describe.Reservation(r, v.now)}
		if r.GetMaintenance() {
			b.Class, b.Label = "maintenance", "maintenance"
		} else if r.GetUser() == v.caller.GetUser() {
			b.Class = "mine"
		}
		if r.GetReason() != "" {
			b.Label, b.Title = fmt.Sprint(b.Label, ": ", r.GetReason()), fmt.Sprint(b.Title, ": ", r.GetReason())
		}
		bars[r.GetNode()] = append(bars[r.GetNode()], b)
	}
	return timeline{calendarTicks(v.now, whole), each(nodes, func(n nodeChoice) timelineRow {
		return timelineRow{n.Name, nodePath(n.Name), n.State, bars[n.Name]}
	})}
}

// calendarTicks follows local time, which skips or repeats an hour twice a year.
func calendarTicks(now time.Time, whole time.Duration) (ticks []tick) {
	const maxTicks = 12
	steps := []int{2, 3, 6, 12, 24, 72}
	step := steps[slices.IndexFunc(steps, func(hours int) bool { return float64(hours*maxTicks) >= whole.Hours() })]
	for hour := step; ; hour += step {
		at, layout := time.Date(now.Year(), now.Month(), now.Day(), hour, 0, 0, 0, now.Location()), "15:04"
		if at.Hour() == 0 {
			layout = "Mon 2"
		}
		if place := share(at.Sub(now), whole); place > 96 {
			return ticks
		} else if place > 0 {
			ticks = append(ticks, tick{place, at.Format(layout)})
		}
	}
}
