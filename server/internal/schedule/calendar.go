package schedule

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Calendar holds one node's reservations, sorted by start time. They do not overlap. No method changes its receiver.
type Calendar []*kilnv1.Reservation

func startOf(r *kilnv1.Reservation) time.Time { return r.GetStartsAt().AsTime() }

func endOf(r *kilnv1.Reservation) time.Time { return r.GetEndsAt().AsTime() }

// Admits reports whether a user's jobs may run during a reservation, which may be nil.
func Admits(r *kilnv1.Reservation, user string) bool {
	return r == nil || r.GetUser() == user && !r.GetMaintenance()
}

// From returns the calendar without the reservations that have ended by now.
func (c Calendar) From(now time.Time) Calendar {
	for len(c) > 0 && !endOf(c[0]).After(now) {
		c = c[1:]
	}
	return c
}

// At returns the reservation that is in force, or nil.
func (c Calendar) At(now time.Time) *kilnv1.Reservation { return c.Clash(now, now.Add(1)) }

// Clash returns the first reservation that overlaps the time from start to end, or nil.
func (c Calendar) Clash(start, end time.Time) *kilnv1.Reservation {
	if c = c.From(start); len(c) > 0 && startOf(c[0]).Before(end) {
		return c[0]
	}
	return nil
}

// FirstGap returns the first time from start on at which the node is not reserved for length.
func (c Calendar) FirstGap(start time.Time, length time.Duration) time.Time {
	for clash := c.Clash(start, start.Add(length)); clash != nil; clash = c.Clash(start, start.Add(length)) {
		start = endOf(clash)
	}
	return start
}

// NextChange returns when a reservation next begins or ends, or zero.
func (c Calendar) NextChange(now time.Time) time.Time {
	c = c.From(now)
	switch {
	case len(c) == 0:
		return time.Time{}
	case startOf(c[0]).After(now):
		return startOf(c[0])
	}
	return endOf(c[0])
}

// Without leaves one reservation out.
func (c Calendar) Without(id uint64) Calendar {
	return slices.DeleteFunc(slices.Clone(c), func(r *kilnv1.Reservation) bool { return r.GetId() == id })
}

// With adds a reservation that clashes with no other, or replaces the one that has its id.
func (c Calendar) With(r *kilnv1.Reservation) Calendar {
	c = append(c.Without(r.GetId()), r)
	slices.SortFunc(c, func(a, b *kilnv1.Reservation) int { return startOf(a).Compare(startOf(b)) })
	return c
}

// MovedUp returns the reservations that are in line and can now start sooner, with their new times.
func (c Calendar) MovedUp(now time.Time) (moved []*kilnv1.Reservation) {
	for _, r := range c {
		length := endOf(r).Sub(startOf(r))
		if start := c.Without(r.GetId()).FirstGap(later(now, r.GetNotBefore().AsTime()), length); r.GetNextInLine() && start.Before(startOf(r)) {
			r = proto.CloneOf(r)
			r.StartsAt, r.EndsAt = timestamppb.New(start), timestamppb.New(start.Add(length))
			c, moved = c.With(r), append(moved, r)
		}
	}
	return moved
}

// obstacle returns the reservation that keeps a user from starting a job of some length, or nil.
// The holder may start any, since the node is theirs to use until its last minute.
func (c Calendar) obstacle(user string, now time.Time, length time.Duration) *kilnv1.Reservation {
	if current := c.At(now); current != nil && Admits(current, user) {
		return nil
	}
	for _, r := range c.From(now) {
		if !Admits(r, user) && startOf(r).Before(now.Add(length)) {
			return r
		}
	}
	return nil
}

// firstChance returns the first time from start on at which nothing is an obstacle.
func (c Calendar) firstChance(user string, start time.Time, length time.Duration) time.Time {
	for c.obstacle(user, start, length) != nil {
		start = c.NextChange(start)
	}
	return start
}
