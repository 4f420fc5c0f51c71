package guard

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// pollLoop reads the repository when a poll or the schedule is due, and when a webhook has come.
func (g *guard) pollLoop() {
	const minPause, pauseAfterFailure = 200 * time.Millisecond, time.Minute
	var wait time.Duration
	if g.settings.GetPoll() == nil {
		wait = g.untilNextPoll()
	}
	for g.await(g.pollRequested, wait) {
		err := g.poll(g.life)
		if next := g.nextScheduled(); err == nil && next != nil && !next.AsTime().After(time.Now()) {
			err = g.update(func(d *draft) { d.ScheduledAt = timestamppb.Now(); d.makeDue("") })
		}
		wait = g.untilNextPoll()
		if err != nil {
			wait = min(pauseAfterFailure, cmp.Or(g.settings.GetPoll().AsDuration(), pauseAfterFailure))
		}
		g.await(nil, minPause)
		wait -= minPause
	}
}

func (g *guard) untilNextPoll() time.Duration {
	poll, next := g.settings.GetPoll(), g.nextScheduled()
	if next != nil && (poll == nil || time.Until(next.AsTime()) < poll.AsDuration()) {
		return time.Until(next.AsTime())
	}
	return poll.AsDuration()
}

// nextScheduled returns when the schedule is next due, or nil. After downtime that is in the past, and one build makes up for all missed ones.
func (g *guard) nextScheduled() *timestamppb.Timestamp {
	if g.schedule == nil {
		return nil
	}
	return timestamppb.New(g.schedule.Next(g.current().GetScheduledAt().AsTime().Local()))
}

// requestPoll makes the guard read its repository soon.
func (g *guard) requestPoll() {
	select {
	case g.pollRequested <- struct{}{}:
	default:
	}
}

func (g *guard) poll(ctx context.Context) error {
	g.pollMu.Lock()
	defer g.pollMu.Unlock()
	seen, err := g.listRefs(ctx)
	if err == nil {
		err = g.update(func(d *draft) { d.observe(seen, func(*kilnv1.GuardRef) bool { return true }) })
	}
	if ctx.Err() == nil {
		g.recordPoll(err, seen.pullsErr)
	}
	return err
}

func (g *guard) recordPoll(err, pullsErr error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	trouble := cmp.Or(err, pullsErr)
	if trouble != nil && g.pollErr == nil {
		g.log.Warn("cannot read a guarded repository", zap.Error(trouble))
	}
	g.pollErr = trouble
	if err == nil {
		g.checkedAt = time.Now()
	}
}
