package farm

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/server/internal/refusal"
)

const heartbeatsPerLease = 6

// leases decides when a silent agent loses its jobs. The farm's lock guards it.
type leases struct {
	length time.Duration
	// lastHeard is when any agent was last heard. No lease expires until a full lease after graceFrom.
	lastHeard, graceFrom time.Time
}

// Heartbeat renews the node's lease.
func (s *Session) Heartbeat() {
	s.farm.mu.Lock()
	defer s.farm.mu.Unlock()
	if s.ended == nil {
		s.farm.leases.renew(s.node, time.Now())
	}
}

// renew starts a node's lease again. If the coordinator had heard no agent for a while, as after a restart, all nodes get a whole lease.
func (l *leases) renew(n *node, now time.Time) {
	if l.hearsNoAgent(now) {
		l.graceFrom = now
	}
	n.leaseFrom, l.lastHeard = now, now
}

// hearsNoAgent reports whether all agents are silent. In that case the coordinator itself may be cut off or paused while the
// jobs go on, and there is no other node to give them to.
func (l *leases) hearsNoAgent(now time.Time) bool { return now.Sub(l.lastHeard) > l.length/2 }

// longestRedial covers the pauses of an agent that has long been trying to connect: its own, and gRPC's.
const longestRedial = 6 * time.Second

// end returns when a node's lease expires. However short the lease, the node gets time to notice that the coordinator is back.
// That includes a node that reconnected briefly, since it may have missed its welcome.
func (l *leases) end(n *node) time.Time {
	usual, graceEnd := n.leaseFrom.Add(l.length), l.graceFrom.Add(max(l.length, longestRedial))
	if usual.Before(graceEnd) && (n.session == nil || n.leaseFrom.Before(l.graceFrom)) {
		return graceEnd
	}
	return usual
}

// Expire takes back the jobs of the agents that, by now, have been silent for longer than the lease.
func (f *Farm) Expire(now time.Time) {
	err := f.change(func(b *batch) error {
		if f.leases.hearsNoAgent(now) {
			return nil
		}
		for name, n := range f.nodes {
			if !now.After(f.leases.end(n)) {
				continue
			}
			if n.session != nil {
				f.log.Warn("node silent", zap.String("node", name))
				f.endSession(n, refusal.New(refusal.Stale, "the agent was silent for more than %v", f.leases.length))
			}
			b.loseAgent(n, fmt.Sprintf("%s was silent for more than %v", name, f.leases.length), b.jobsOn(n))
		}
		return nil
	})
	if err != nil {
		f.log.Error("cannot take back or start jobs", zap.Error(err))
	}
}
