package farm

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/server/internal/refusal"
)

const heartbeatsPerLease = 6

// Heartbeat renews the node's lease.
func (s *Session) Heartbeat() {
	s.farm.mu.Lock()
	defer s.farm.mu.Unlock()
	if s.ended == nil {
		s.farm.hear(s.node, time.Now())
	}
}

// hear gives all nodes a whole lease if the coordinator has been alone, as it does after a restart.
func (f *Farm) hear(n *node, now time.Time) {
	if f.isAlone(now) {
		f.graceFrom = now
	}
	n.leaseFrom, f.lastHeard = now, now
}

// isAlone is true when no agent at all is heard. Then it may be the coordinator that is cut off, or was
// paused, while the jobs go on; and there is no other node to give them to.
func (f *Farm) isAlone(now time.Time) bool { return now.Sub(f.lastHeard) > f.Lease/2 }

// longestRedial covers the pauses of an agent that has long been trying to connect: its own, and gRPC's.
const longestRedial = 6 * time.Second

// leaseEnd leaves a node time to find that the coordinator is back, however short the lease is.
// One that was heard since, and is offline again, may never have got its welcome.
func (f *Farm) leaseEnd(n *node) time.Time {
	end, graceEnd := n.leaseFrom.Add(f.Lease), f.graceFrom.Add(max(f.Lease, longestRedial))
	if end.Before(graceEnd) && (n.session == nil || n.leaseFrom.Before(f.graceFrom)) {
		return graceEnd
	}
	return end
}

// Expire takes back the jobs of the agents that, by now, have been silent for longer than the lease.
func (f *Farm) Expire(now time.Time) {
	err := f.change(func(b *batch) error {
		if f.isAlone(now) {
			return nil
		}
		for name, n := range f.nodes {
			if !now.After(f.leaseEnd(n)) {
				continue
			}
			if n.session != nil {
				f.Log.Warn("node silent", zap.String("node", name))
				f.endSession(n, refusal.New(refusal.Stale, "the agent was silent for more than %v", f.Lease))
			}
			b.lose(fmt.Sprintf("%s was silent for more than %v", name, f.Lease), b.jobsOn(n))
		}
		return nil
	})
	if err != nil {
		f.Log.Error("cannot take back or start jobs", zap.Error(err))
	}
}
