package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/store"
)

func status(key, text, token string) *kilnv1.Delivery {
	return &kilnv1.Delivery{Key: key, Secret: token, Content: &kilnv1.Delivery_Status{Status: &kilnv1.CommitStatus{Description: text}}}
}

func notification(text string) *kilnv1.Delivery {
	return &kilnv1.Delivery{Key: text, Content: &kilnv1.Delivery_Notification{Notification: &kilnv1.Notification{Text: text}}}
}

// play runs an outbox for two days of a bubble's time, and queues a batch each half second. The first calls for a text meet its failures.
// It returns the calls, as "TEXT@WHEN", and what is left.
func play(t *testing.T, failures map[string][]error, batches ...[]*kilnv1.Delivery) (calls []string, left []*kilnv1.Delivery) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		var mu sync.Mutex
		o, start := New(s, zap.NewNop()), time.Now()
		o.send = func(_ context.Context, d *kilnv1.Delivery) (err error) {
			mu.Lock()
			defer mu.Unlock()
			text := d.GetStatus().GetDescription() + d.GetNotification().GetText()
			if calls = append(calls, fmt.Sprint(text, "@", time.Since(start))); len(failures[text]) > 0 {
				err, failures[text] = failures[text][0], failures[text][1:]
			}
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), 48*time.Hour)
		defer cancel()
		var running sync.WaitGroup
		running.Go(func() { o.Run(ctx) })
		for _, batch := range batches {
			for _, d := range batch {
				d.Guard, d.QueuedAt = "ring", timestamppb.Now()
			}
			err = errors.Join(err, s.SaveGuard(&kilnv1.GuardRecord{Guard: &kilnv1.Guard{Name: "ring"}}, batch))
			o.Wake()
			time.Sleep(time.Second / 2)
		}
		running.Wait()
		if left, _ = s.Deliveries(""); err != nil {
			t.Fatal(err)
		}
	})
	return calls, left
}

func expect(t *testing.T, calls []string, want ...string) {
	t.Helper()
	if !slices.Equal(calls, want) {
		t.Errorf("got %v, want %v", calls, want)
	}
}

var errDown = errors.New("down")

func TestFixedDoesNotOvertakeBroke(t *testing.T) {
	calls, _ := play(t, map[string][]error{"broke": {errDown, errDown}}, []*kilnv1.Delivery{notification("broke")}, []*kilnv1.Delivery{notification("fixed")})
	expect(t, calls, "broke@0s", "broke@1s", "broke@3s", "fixed@3s")
}

func TestAPauseHoldsAllOfOneTokenAndNoOthers(t *testing.T) {
	calls, _ := play(t, map[string][]error{"pending": {&forge.CallError{Pause: time.Hour}}},
		[]*kilnv1.Delivery{status("a", "pending", "one"), status("b", "second", "one")},
		[]*kilnv1.Delivery{status("a", "passed", "one"), status("c", "other", "two")})
	expect(t, calls, "pending@0s", "other@500ms", "second@1h0m0s", "passed@1h0m0s")
}

func TestWhatIsGivenUpStaysToBeSeen(t *testing.T) {
	calls, left := play(t, map[string][]error{"refused": {&forge.CallError{Final: true}}, "unheard": slices.Repeat([]error{errDown}, 1000)},
		[]*kilnv1.Delivery{status("a", "refused", ""), status("b", "unheard", ""), status("c", "taken", "")})
	expect(t, calls[:4], "refused@0s", "unheard@0s", "taken@0s", "unheard@1s")
	if len(left) != 2 || left[0].GetTries() != 1 || !left[1].GetGivenUp() || left[1].GetTries() < 24*6 || left[1].GetTries() > 24*7 {
		t.Errorf("got %v", left)
	}
}

func TestAMinuteHasAtMostEightyCalls(t *testing.T) {
	var batch []*kilnv1.Delivery
	for n := range 81 {
		batch = append(batch, status(fmt.Sprint(n), "", ""))
	}
	calls, left := play(t, nil, batch)
	if expect(t, calls[80:], "@1m1s"); len(left) > 0 {
		t.Errorf("%d are left", len(left))
	}
}
