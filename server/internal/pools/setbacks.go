package pools

import (
	"fmt"
	"maps"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

const (
	firstBackoff = 5 * time.Second
	// MaxBackoff is the longest wait between two tries of an offer.
	MaxBackoff = 10 * time.Minute
	// MaxWasted is how many times in a row allocations may come to nothing. A refusal costs the cluster nothing, and has no limit.
	MaxWasted = 5
)

// cause is an offer that has failed, either for all jobs or only for those with one need.
type cause struct {
	offer     string
	ofOneNeed bool
	need      schedule.NeedKey
}

func causeOfNeed(offer string, need schedule.Need) cause { return cause{offer, true, need.Key()} }

func (c cause) concerns(p *Pool) func(schedule.Demand) bool {
	return func(demand schedule.Demand) bool {
		return fitsOffer(demand.Need, p.Offer(c.offer)) && (!c.ofOneNeed || c.need == demand.Need.Key())
	}
}

// A setback stops a pool from ordering a failed offer again, for a time or until the pool is restarted.
type setback struct {
	reason  string
	backoff time.Duration
	until   time.Time
	wasted  int
}

func (s *setback) blocks(now time.Time) bool {
	return s != nil && (now.Before(s.until) || s.wasted >= MaxWasted)
}

func (s *setback) String() string {
	if s.wasted >= MaxWasted {
		return fmt.Sprintf("has given up after %d tries, until the pool is started again: %s", MaxWasted, s.reason)
	}
	return fmt.Sprintf("has failed, and waits %v between tries: %s", s.backoff, s.reason)
}

type setbacks map[cause]*setback

// refused notes a failure, and reports whether it counts. Allocations that were ordered together fail together, and count once.
func (all setbacks) refused(c cause, reason string, now time.Time) bool {
	if all[c] == nil {
		all[c] = &setback{}
	}
	s := all[c]
	s.reason = reason
	if s.blocks(now) {
		return false
	}
	s.backoff = min(max(4*s.backoff, firstBackoff), MaxBackoff)
	s.until = now.Add(s.backoff)
	return true
}

func (all setbacks) wasted(c cause, reason string, now time.Time) {
	if all.refused(c, reason, now) {
		all[c].wasted++
	}
}

func (all setbacks) forgetUnless(matters func(cause) bool) {
	maps.DeleteFunc(all, func(c cause, _ *setback) bool { return !matters(c) })
}

// latestOf describes an offer's last setback, or is empty.
func (all setbacks) latestOf(offer *kilnv1.Offer) (description string) {
	var latest time.Time
	for c, s := range all {
		if c.offer == offer.GetName() && s.until.After(latest) {
			latest, description = s.until, s.String()
		}
	}
	return description
}
