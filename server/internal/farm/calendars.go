package farm

import (
	"fmt"
	"maps"
	"slices"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// calendars holds the reservations that have not ended, by node name.
type calendars map[string]schedule.Calendar

// all returns the reservations that end after now, sorted by start time.
func (c calendars) all(now time.Time) (all []*kilnv1.Reservation) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		all = append(all, c[name].From(now)...)
	}
	slices.SortStableFunc(all, func(a, b *kilnv1.Reservation) int { return a.GetStartsAt().AsTime().Compare(b.GetStartsAt().AsTime()) })
	return all
}

func (f *Farm) loadCalendars() error {
	all, lastID, err := f.store.Reservations()
	for _, r := range all {
		if name := r.GetNode(); r.GetEndsAt().AsTime().After(time.Now()) && f.nodes[name] != nil {
			f.setCalendar(name, f.calendars[name].With(r))
		}
	}
	f.Reservations.lastID = lastID
	return err
}

// setCalendar puts a stored calendar into memory.
func (f *Farm) setCalendar(name string, calendar schedule.Calendar) {
	f.calendars[name] = calendar
	if len(calendar) == 0 {
		delete(f.calendars, name)
	}
	if f.nodes[name] != nil {
		f.scheduler.SetCalendar(name, calendar)
	}
}

// calendars returns the calendars, including the batch's changes.
func (b *batch) calendars() calendars {
	if len(b.draftCalendars) == 0 {
		return b.farm.calendars
	}
	merged := maps.Clone(b.farm.calendars)
	maps.Copy(merged, b.draftCalendars)
	return merged
}

// book stores a new or changed reservation. A reservation that has ended is removed from its calendar.
func (b *batch) book(r *kilnv1.Reservation, now time.Time) {
	calendar := b.calendars()[r.GetNode()].Without(r.GetId()).From(now)
	if r.GetEndsAt().AsTime().After(now) {
		calendar = calendar.With(r)
	}
	b.setCalendar(r.GetNode(), calendar)
	b.changes.Reservations = append(b.changes.Reservations, r)
}

func (b *batch) setCalendar(name string, calendar schedule.Calendar) {
	b.draftCalendars[name] = calendar
	b.farm.scheduler.SetCalendar(name, calendar)
	b.afterCommit(b.farm.nodesChanged.Notify)
}

// enforceReservations clears the nodes whose reservations have begun. It returns when it must run again, or zero.
func (b *batch) enforceReservations(now time.Time) (next time.Time) {
	for name, calendar := range b.calendars() {
		n := b.farm.nodes[name]
		if n == nil {
			continue
		}
		current := calendar.At(now)
		if left := calendar.From(now); len(left) < len(calendar) || current.GetId() != n.reservation {
			b.setCalendar(name, left)
			b.afterCommit(func() { n.reservation = current.GetId() })
		}
		for _, j := range b.jobsOn(n) {
			// A job that was running when the reservation was made had no warning.
			if !schedule.Admits(current, j.build.header.GetOwner()) && j.record.LastAttempt().GetStartedAt().AsTime().After(current.GetCreatedAt().AsTime()) {
				b.preempt(fmt.Sprintf("%s is now %s", name, current.Purpose()), j)
			}
		}
		next = sooner(next, calendar.NextChange(now))
	}
	return next
}

// sooner returns the earlier of two times. The zero time means never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
