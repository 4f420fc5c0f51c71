package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// reservationForm is as it was typed, so that a refusal loses nothing.
type reservationForm struct {
	// Node is a name, or "arch:" and an architecture. No name has a colon.
	Node, Start, Hours, Reason string
	Next, Maintenance          bool
}

// reservationFormOf returns the form as it was sent, or as a link has filled it in.
func reservationFormOf(v *visit) reservationForm {
	return reservationForm{v.text("node"), v.text("start"), cmp.Or(v.text("hours"), "2"), v.text("reason"), v.text("next") != "", v.text("maintenance") != ""}
}

// formTime is the layout of a field of the type datetime-local.
const formTime = "2006-01-02T15:04"

// backToReservations leads to the period that the form was sent from.
func backToReservations(v *visit, format string, args ...any) outcome {
	return outcome{fmt.Sprint("/reservations?days=", daysShown(v)), fmt.Sprintf(format, args...)}
}

func createReservation(v *visit) (outcome, error) {
	request, err := reservationFormOf(v).request(v.now)
	if err != nil {
		return outcome{}, err
	}
	reply, err := v.api.CreateReservation(v.ctx, request)
	if clash := clashOf(err); clash != nil {
		return outcome{}, status.Errorf(status.Code(err), "%s; the first free time is %s, and “If taken, be next in line” takes that",
			booking(v, clash.GetOther()), v.clock(clash.GetFirstFree()).Text)
	}
	return backToReservations(v, "%s.", booking(v, reply.GetReservation())), err
}

func booking(v *visit, r *kilnv1.Reservation) string {
	return r.GetNode() + " is " + describe.Reservation(r, v.now)
}

func clashOf(err error) *kilnv1.ReservationClash {
	for _, detail := range status.Convert(err).Details() {
		if clash, isClash := detail.(*kilnv1.ReservationClash); isClash {
			return clash
		}
	}
	return nil
}

func (f reservationForm) request(now time.Time) (*kilnv1.CreateReservationRequest, error) {
	const hoursInACentury = 876_600
	hours, err := strconv.ParseFloat(f.Hours, 64)
	if fits := 0 < hours && hours < hoursInACentury; err != nil || !fits {
		return nil, status.Errorf(codes.InvalidArgument, "%.40q is not a number of hours, like 2 or 0.5", f.Hours)
	}
	request := &kilnv1.CreateReservationRequest{Requirements: &kilnv1.Requirements{Node: f.Node}, Reason: f.Reason, NextInLine: f.Next, Maintenance: f.Maintenance,
		Duration: durationpb.New(time.Duration(hours * float64(time.Hour)))}
	if arch, isAny := strings.CutPrefix(f.Node, "arch:"); isAny {
		request.Requirements = &kilnv1.Requirements{Arch: arch}
	}
	if f.Maintenance && request.GetRequirements().GetNode() == "" {
		return nil, status.Error(codes.InvalidArgument, "maintenance is of one node; choose it by its name")
	}
	if f.Start != "" {
		start, err := time.ParseInLocation(formTime, f.Start, now.Location())
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "%.40q is not a time like 2030-01-31T15:00; leave it empty for now", f.Start)
		} else if now.Sub(start) >= time.Minute {
			return nil, status.Errorf(codes.InvalidArgument, "%s is in the past; leave the start empty for now", prose.Clock(start, now))
		}
		request.StartsAt = timestamppb.New(start)
	}
	return request, nil
}

// extendReservation adds an hour, or as much of one as is free. If none is, it fills in the form for the next free time.
func extendReservation(v *visit) (outcome, error) {
	reply, err := v.api.ExtendReservation(v.ctx, &kilnv1.ExtendReservationRequest{Id: v.id(), Duration: durationpb.New(time.Hour)})
	clash := clashOf(err)
	if clash == nil {
		return backToReservations(v, "Added an hour: %s.", booking(v, reply.GetReservation())), err
	}
	own, other := clash.GetOwn(), clash.GetOther()
	if free := other.GetStartsAt().AsTime().Sub(own.GetEndsAt().AsTime()); free >= time.Minute {
		reply, err = v.api.ExtendReservation(v.ctx, &kilnv1.ExtendReservationRequest{Id: v.id(), Duration: durationpb.New(free)})
		return backToReservations(v, "Added only %s, since it is then %s: %s.", prose.Duration(free.Round(time.Minute)), other.Purpose(), booking(v, reply.GetReservation())), err
	}
	v.r.Form = url.Values{"node": {own.GetNode()}, "start": {own.GetEndsAt().AsTime().In(v.now.Location()).Format(formTime)}, "hours": {"1"},
		"reason": {own.GetReason()}, "next": {"on"}, "days": {v.text("days")}}
	return outcome{}, status.Errorf(status.Code(err), "%s; the form is filled in for the first free hour after that, so press Reserve to have it", booking(v, other))
}

func releaseReservation(v *visit) (outcome, error) {
	reply, err := v.api.ReleaseReservation(v.ctx, &kilnv1.ReleaseReservationRequest{Id: v.id()})
	return backToReservations(v, "Released the reservation of %s.", reply.GetReservation().GetNode()), err
}
