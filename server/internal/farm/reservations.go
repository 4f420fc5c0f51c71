package farm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
)

// Reservations makes and changes the reservations of nodes.
type Reservations struct {
	farm *Farm
	// lastID is guarded by the farm's lock.
	lastID uint64
}

// maxHorizon limits how far ahead any reservation may reach, even an admin's, so that every reservation expires.
const maxHorizon = 366 * 24 * time.Hour

// Reserve keeps a node for the caller, or for maintenance.
func (rs *Reservations) Reserve(caller *kilnv1.Token, request *kilnv1.CreateReservationRequest) (*kilnv1.CreateReservationResponse, error) {
	if request.GetMaintenance() && !auth.IsAdmin(caller) {
		return nil, refusal.New(refusal.Denied, "only an admin may plan maintenance")
	} else if err := checkReason(request.GetReason()); err != nil {
		return nil, err
	}
	reply := &kilnv1.CreateReservationResponse{}
	return reply, rs.farm.change(func(b *batch) error {
		now := time.Now()
		from, err := requestedStart(request, now)
		length := request.GetDuration().AsDuration()
		if end := request.GetEndsAt(); end != nil {
			length = end.AsTime().Sub(from)
		}
		if err = cmp.Or(err, rs.checkLength(caller, length), b.checkReservationCount(caller, now)); err != nil {
			return err
		}
		found, err := b.firstFreeSlot(request.GetRequirements(), caller.GetUser(), from, length)
		if err != nil {
			return err
		} else if found.start.After(from) && !request.GetNextInLine() {
			return refuseClash(&kilnv1.ReservationClash{Other: b.calendars()[found.name].Clash(from, from.Add(length)), FirstFree: timestamppb.New(found.start)},
				now, "--next takes the first time that is free, from "+prose.Clock(found.start, now))
		}
		rs.lastID++
		reply.Reservation = &kilnv1.Reservation{
			Id: rs.lastID, Node: found.name, User: caller.GetUser(), Maintenance: request.GetMaintenance(), Reason: request.GetReason(),
			StartsAt: timestamppb.New(found.start), EndsAt: timestamppb.New(found.start.Add(length)), CreatedAt: timestamppb.New(now),
			NextInLine: found.start.After(from), NotBefore: request.GetStartsAt(),
		}
		reply.RunningJobs = int32(found.othersJobs)
		b.book(reply.GetReservation(), now)
		return nil
	})
}

func requestedStart(request *kilnv1.CreateReservationRequest, now time.Time) (time.Time, error) {
	switch start := request.GetStartsAt().AsTime(); {
	case request.GetStartsAt() == nil, start.Before(now) && now.Sub(start) < time.Minute: // People name the minute that has begun.
		return now, nil
	case start.Before(now):
		return now, refusal.New(refusal.Invalid, "%s is in the past", prose.Clock(start, now))
	case start.Sub(now) > maxHorizon:
		return now, refusal.New(refusal.Invalid, "a reservation starts within a year")
	default:
		return start, nil
	}
}

func (rs *Reservations) checkLength(caller *kilnv1.Token, length time.Duration) error {
	if limit := time.Duration(rs.farm.limits.GetReservationSeconds()) * time.Second; length > limit && !auth.IsAdmin(caller) {
		return refusal.New(refusal.Invalid, "the reservation would be past the limit of %g hours; shorten it, or ask an admin", limit.Hours())
	} else if length < 0 {
		return refusal.New(refusal.Invalid, "the reservation would end before it starts")
	} else if length < time.Second || length > maxHorizon {
		return refusal.New(refusal.Invalid, "a reservation lasts from a second to a year")
	}
	return nil
}

func (b *batch) checkReservationCount(caller *kilnv1.Token, now time.Time) error {
	own := slices.DeleteFunc(b.calendars().all(now), func(r *kilnv1.Reservation) bool { return r.GetUser() != caller.GetUser() })
	if limit := int(b.farm.limits.GetReservationsPerUser()); len(own) >= limit && !auth.IsAdmin(caller) {
		return refusal.New(refusal.Invalid, "%s is at the limit of %d reservations; release one first", caller.GetUser(), limit)
	}
	return nil
}

func refuseClash(clash *kilnv1.ReservationClash, now time.Time, advice string) error {
	other := clash.GetOther()
	return &refusal.Error{Kind: refusal.Unfit, Message: fmt.Sprintf("%s is %s; %s", other.GetNode(), describe.Reservation(other, now), advice), Detail: clash}
}

// freeSlot is when a node could be reserved.
type freeSlot struct {
	name  string
	start time.Time
	// outOfOrder is 1 for a node that takes no work now.
	outOfOrder, othersJobs int
}

// firstFreeSlot prefers a node that works, then the soonest, and then the one that disturbs least.
func (b *batch) firstFreeSlot(wanted *kilnv1.Requirements, user string, from time.Time, length time.Duration) (freeSlot, error) {
	f, need, calendars := b.farm, schedule.NewNeed(wanted), b.calendars()
	if _, err := f.node(wanted.GetNode()); wanted.GetNode() != "" && err != nil {
		return freeSlot{}, err
	}
	var freeSlots []freeSlot
	names, fitting := f.scheduler.Fitting(need, len(f.nodes))
	for _, name := range names {
		n := f.nodes[name]
		v := freeSlot{name: name, start: calendars[name].FirstGap(from, length),
			othersJobs: len(slices.DeleteFunc(b.jobsOn(n), func(j *job) bool { return j.build.header.GetOwner() == user }))}
		if n.state() != kilnv1.NodeState_NODE_STATE_ONLINE {
			v.outOfOrder = 1
		}
		if n.record.GetMachine().GetAllocation() == nil {
			freeSlots = append(freeSlots, v)
		}
	}
	if fitting == 0 {
		return freeSlot{}, refusal.New(refusal.Unfit, "nothing can be reserved: %s; see 'kiln node ls'", f.whyNoNodeFits(need))
	} else if len(freeSlots) == 0 {
		return freeSlot{}, refusal.New(refusal.Unfit, "%s belongs to a cluster, so reserve it there", names[0])
	}
	return slices.MinFunc(freeSlots, func(a, b freeSlot) int {
		return cmp.Or(a.outOfOrder-b.outOfOrder, a.start.Compare(b.start), a.othersJobs-b.othersJobs)
	}), nil
}

// List returns the reservations that have not ended, sorted by start time.
func (rs *Reservations) List() []*kilnv1.Reservation {
	rs.farm.mu.Lock()
	defer rs.farm.mu.Unlock()
	return rs.farm.calendars.all(time.Now())
}

// ownReservation returns a copy of a reservation, if the caller may change it.
func (b *batch) ownReservation(caller *kilnv1.Token, id uint64, now time.Time) (*kilnv1.Reservation, error) {
	for _, r := range b.calendars().all(now) {
		if r.GetId() != id {
			continue
		} else if r.GetUser() != caller.GetUser() && !auth.IsAdmin(caller) {
			return nil, refusal.New(refusal.Denied, "reservation %d belongs to %s, and only they or an admin may change it", id, r.GetUser())
		}
		return proto.CloneOf(r), nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no reservation %d, or it has ended; 'kiln reservation ls' lists them", id)
}

// Extend makes a reservation longer, unless someone else has reserved that time.
func (rs *Reservations) Extend(caller *kilnv1.Token, id uint64, more time.Duration) (extended *kilnv1.Reservation, err error) {
	if more <= 0 {
		return nil, refusal.New(refusal.Invalid, "an extension must be longer than 0s")
	}
	err = rs.farm.change(func(b *batch) (err error) {
		now := time.Now()
		if extended, err = b.ownReservation(caller, id, now); err != nil {
			return err
		}
		start, end := extended.GetStartsAt().AsTime(), extended.GetEndsAt().AsTime().Add(more)
		if err := rs.checkLength(caller, end.Sub(start)); err != nil {
			return err
		} else if clash := b.calendars()[extended.GetNode()].Without(id).Clash(start, end); clash != nil {
			return refuseClash(&kilnv1.ReservationClash{Other: clash, Own: extended}, now, "extend it by less, or reserve the node again with --next")
		}
		extended.EndsAt = timestamppb.New(end)
		b.book(extended, now)
		return nil
	})
	return extended, err
}

// Release ends a reservation now, and moves up the reservations that wait in line behind it.
func (rs *Reservations) Release(caller *kilnv1.Token, id uint64) (released *kilnv1.Reservation, err error) {
	err = rs.farm.change(func(b *batch) (err error) {
		now := time.Now()
		if released, err = b.ownReservation(caller, id, now); err != nil {
			return err
		}
		released = b.release(released, now)
		for _, moved := range b.calendars()[released.GetNode()].MovedUp(now) {
			b.book(moved, now)
		}
		return nil
	})
	return released, err
}

// release ends a reservation. The time that was already used stays on record.
func (b *batch) release(r *kilnv1.Reservation, now time.Time) *kilnv1.Reservation {
	r = proto.CloneOf(r)
	r.EndsAt = timestamppb.New(now)
	if r.GetStartsAt().AsTime().After(now) {
		r.StartsAt = r.GetEndsAt()
	}
	b.book(r, now)
	return r
}
