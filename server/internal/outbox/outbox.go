// Package outbox delivers the statuses and notifications that wait in the store.
//
// A delivery is removed after its receiver has accepted it, so a crash between the two sends it twice.
package outbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/store"
)

const (
	// retryFor is how long a delivery is retried. showFailedFor is how long an abandoned delivery stays visible.
	retryFor, showFailedFor = 24 * time.Hour, 3 * 24 * time.Hour
	maxWait                 = 10 * time.Minute
	// One call a second, after a burst of this many, stays within GitHub's 80 writes a minute.
	burst = 20
)

// Outbox sends to each receiver one call at a time.
type Outbox struct {
	store *store.Store
	log   *zap.Logger
	send  func(context.Context, *kilnv1.Delivery) error
	woken chan struct{}
}

// New returns an outbox that does nothing until Run.
func New(s *store.Store, log *zap.Logger) *Outbox {
	return &Outbox{s, log, send, make(chan struct{}, 1)}
}

func send(ctx context.Context, d *kilnv1.Delivery) error {
	if d.GetStatus() == nil {
		return forge.Notify(ctx, d.GetSecret(), d.GetNotification())
	}
	client, err := forge.Open(d.GetForge(), d.GetSecret())
	if err != nil {
		return err
	}
	return client.SetStatus(ctx, d.GetStatus())
}

// Wake says that the store has something new.
func (o *Outbox) Wake() {
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

// receiver is what a rate limit applies to: a token, or a webhook.
type receiver struct{ api, secret string }

// channel serializes and paces the calls to one receiver.
type channel struct {
	busy sync.Mutex
	pace *rate.Limiter
}

// Run delivers until ctx ends. A slow receiver holds up no other.
func (o *Outbox) Run(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	channels := map[receiver]*channel{}
	for ctx.Err() == nil {
		wakeAt := time.Now().Add(maxWait)
		for to, queue := range o.queues() {
			if channels[to] == nil {
				channels[to] = &channel{pace: rate.NewLimiter(1, burst)}
			}
			due, next := dueAt(queue, time.Now())
			if l := channels[to]; len(due) > 0 && l.busy.TryLock() {
				senders.Go(func() {
					defer o.Wake()
					defer l.busy.Unlock()
					o.deliverAll(ctx, l, due)
				})
			}
			if !next.IsZero() && next.Before(wakeAt) {
				wakeAt = next
			}
		}
		select {
		case <-o.woken:
		case <-time.After(time.Until(wakeAt)):
		case <-ctx.Done():
		}
	}
}

func (o *Outbox) queues() map[receiver][]*kilnv1.Delivery {
	all, err := o.store.Deliveries("")
	queues := map[receiver][]*kilnv1.Delivery{}
	for _, d := range all {
		if to := (receiver{d.GetForge().GetApiUrl(), d.GetSecret()}); !d.GetGivenUp() {
			queues[to] = append(queues[to], d)
		} else if time.Since(d.GetQueuedAt().AsTime()) > showFailedFor {
			err = errors.Join(err, o.store.RemoveDelivery(d))
		}
	}
	if err != nil {
		o.log.Error("cannot read the outbox", zap.Error(err))
	}
	return queues
}

// dueAt returns what may go to a receiver now, and when more may. Notifications keep their order: fixed follows broke.
func dueAt(queue []*kilnv1.Delivery, now time.Time) (due []*kilnv1.Delivery, next time.Time) {
	for _, d := range queue {
		switch retry := d.GetRetryAt().AsTime(); {
		case !retry.After(now):
			due = append(due, d)
		case d.GetThrottled():
			return nil, retry
		case d.GetNotification() != nil:
			return due, retry
		case next.IsZero() || retry.Before(next):
			next = retry
		}
	}
	return due, next
}

// deliverAll sends deliveries in order. It stops at the first delivery that has to wait.
func (o *Outbox) deliverAll(ctx context.Context, l *channel, due []*kilnv1.Delivery) {
	for _, listed := range due {
		if l.pace.Wait(ctx) != nil {
			return
		}
		d, err := o.store.Newest(listed)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil || d.GetGivenUp() || d.GetSecret() != listed.GetSecret() || d.GetRetryAt().AsTime().After(time.Now()) || !o.deliver(ctx, d) {
			return
		}
	}
}

// deliver sends one delivery, and reports whether the next one may follow.
func (o *Outbox) deliver(ctx context.Context, d *kilnv1.Delivery) bool {
	failure := o.send(ctx, d)
	record := o.store.RemoveDelivery
	if failure != nil && ctx.Err() != nil {
		return false
	} else if failure != nil {
		recordFailure(d, failure, time.Now())
		o.log.Warn("cannot deliver", zap.String("guard", d.GetGuard()), zap.String("what", d.GetKey()), zap.Bool("given_up", d.GetGivenUp()), zap.Error(failure))
		record = o.store.SaveFailedDelivery
	}
	// Going on without the record, as on a full disk, would send the same again and again.
	for err := record(d); err != nil && ctx.Err() == nil; err = record(d) {
		o.log.Error("cannot write to the outbox", zap.Error(err))
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
	return failure == nil || d.GetGivenUp()
}

func recordFailure(d *kilnv1.Delivery, failure error, now time.Time) {
	wait := min(time.Second<<min(d.GetTries(), 20), maxWait)
	d.Tries, d.LastError = d.GetTries()+1, failure.Error()
	d.Throttled, d.GivenUp = false, now.Sub(d.GetQueuedAt().AsTime()) > retryFor
	if callErr, ok := errors.AsType[*forge.CallError](failure); ok {
		d.Throttled, d.GivenUp, wait = callErr.Pause > 0, callErr.Final || d.GetGivenUp() && callErr.Pause == 0, max(wait, callErr.Pause)
	}
	d.RetryAt = timestamppb.New(now.Add(wait))
}
