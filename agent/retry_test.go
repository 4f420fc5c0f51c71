package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestThePausesOfOneOutageDoNotCarryOverToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := status.Error(codes.Unavailable, "down")
		answers := []error{down, down, down, down, down, down, interrupted{down}, nil}
		var times []time.Time
		err := (&agent{log: zap.NewNop()}).retry(t.Context(), "session", func() error {
			times = append(times, time.Now())
			return answers[len(times)-1]
		})
		if err != nil {
			t.Fatal(err)
		}
		if first, second := times[6].Sub(times[5]), times[7].Sub(times[6]); first < 500*time.Millisecond || second > 50*time.Millisecond {
			t.Errorf("it paused for %v late in the first outage, and for %v early in the second", first, second)
		}
	})
}
