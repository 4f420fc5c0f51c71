package farm

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var holder = &kilnv1.Token{User: "holder", Role: kilnv1.Role_ROLE_ADMIN}

func (b *bench) reserve(in, length time.Duration) error {
	_, err := b.Reservations.Reserve(holder, &kilnv1.CreateReservationRequest{StartsAt: timestamppb.New(time.Now().Add(in)), Duration: durationpb.New(length)})
	return err
}

// pass lets time go by, in which the agent is heard.
func (*bench) pass(session *Session, span time.Duration) {
	for range span / time.Second {
		time.Sleep(time.Second)
		session.Heartbeat()
	}
	synctest.Wait()
}

func TestAJobThatRunsIntoReservationsSpendsNoAttempt(t *testing.T) {
	inBubble(t, func(b *bench) {
		go b.Run(b.t.Context())
		session := b.connect("a", "1")
		for i := range time.Duration(maxAttempts) {
			must(b.t, b.reserve((2+3*i)*time.Minute, time.Minute))
		}
		time.Sleep(time.Millisecond)
		b.start(session, "timeout: 1m")
		for attempt := 1; attempt <= maxAttempts; attempt++ {
			b.pass(session, 2*time.Minute)
			if b.expect(running, attempt); !strings.Contains(b.last(session).GetStop().GetReason(), "a is now reserved by holder") {
				b.t.Fatal("the job was not stopped")
			}
			b.pass(session, time.Minute)
			b.expectAssigned(session, 1)
		}
		rows, err := b.Usage(&kilnv1.GetUsageRequest{Since: timestamppb.New(time.Now().Add(-5 * time.Minute))})
		if err != nil || len(rows) != 2 || int(rows[0].GetJobHours()*3600+0.5) != 180 || int(rows[1].GetReservedHours()*3600+0.5) != 120 {
			b.t.Errorf("got %v, %v", rows, err)
		}
	})
}

func TestAJobThatHadNoWarningMayFinish(t *testing.T) {
	inBubble(t, func(b *bench) {
		session := b.connect("a", "1")
		ref := b.start(session, "")
		must(b.t, b.reserve(0, time.Hour))
		b.mustFinish(ref, passed)
		b.expect(passed, 1)
	})
}

func TestAReservationThatWasNotStoredKeepsNobodyOut(t *testing.T) {
	inBubble(t, func(b *bench) {
		session := b.connect("a", "1")
		b.together(func() error { return b.reserve(0, time.Hour) }, b.spoiling)
		if b.start(session, "") == nil || len(b.Reservations.List()) > 0 {
			b.t.Error("it is in force")
		}
	})
}

func TestAReservationMayEndJustAsTheNextStarts(t *testing.T) {
	inBubble(t, func(b *bench) {
		b.connect("a", "1")
		must(b.t, b.reserve(time.Hour, time.Hour))
		request := &kilnv1.CreateReservationRequest{StartsAt: timestamppb.Now(), EndsAt: timestamppb.New(time.Now().Add(time.Hour))}
		time.Sleep(time.Second) // The request is on its way.
		if reply, err := b.Reservations.Reserve(holder, request); err != nil || !reply.GetReservation().GetEndsAt().AsTime().Equal(request.GetEndsAt().AsTime()) {
			b.t.Errorf("got %v, %v", reply, err)
		}
	})
}
