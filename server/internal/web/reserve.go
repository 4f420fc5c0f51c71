package web

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// reservationForm is as it was typed, so that a refusal loses nothing.
type reservationForm struct {
	// Node is a name, or "arch:" and an architecture. No name has a colon.
	Node, Start, Hours, Reason string
	Next, Maintenance          bool
}

func createReservation(v *visit) error {
	form := reservationForm{v.text("node"), v.text("start"), v.text("hours"), v.text("reason"), v.text("next") != "", v.text("maintenance") != ""}
	request, err := form.request(v.now.Location())
	if err == nil {
		_, err = v.api.CreateReservation(v.ctx, request)
	}
	if err != nil {
		return showReservations(v, form, err)
	}
	return v.redirectUnless("/reservations?"+v.r.URL.RawQuery, nil)
}

func (f reservationForm) request(zone *time.Location) (*kilnv1.CreateReservationRequest, error) {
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
		start, err := time.ParseInLocation("2006-01-02T15:04", f.Start, zone)
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "%.40q is not a time like 2030-01-31T15:00; leave it empty for now", f.Start)
		}
		request.StartsAt = timestamppb.New(start)
	}
	return request, nil
}

func extendReservation(v *visit) error {
	_, err := v.api.ExtendReservation(v.ctx, &kilnv1.ExtendReservationRequest{Id: v.id(), Duration: durationpb.New(time.Hour)})
	return v.redirectUnless("/reservations", err)
}

func releaseReservation(v *visit) error {
	_, err := v.api.ReleaseReservation(v.ctx, &kilnv1.ReleaseReservationRequest{Id: v.id()})
	return v.redirectUnless("/reservations", err)
}
