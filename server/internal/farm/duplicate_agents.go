package farm

import (
	"context"
	"time"

	"github.com/kiln/kiln/server/internal/refusal"
)

// awaitPredecessor makes an agent wait while another connection holds the node's session. That connection may be left over from
// a crash of the same agent. It may also belong to a second agent with a copy of the data directory, as from a node image. Only
// a second agent goes on sending heartbeats.
func (f *Farm) awaitPredecessor(ctx context.Context, name, instance string) error {
	heartbeat := f.leases.length / heartbeatsPerLease
	// A heartbeat that was already in flight when the new agent connected proves nothing.
	proofAfter := time.Now().Add(heartbeat / 2)
	for looks := time.Tick(min(heartbeat/4, 50*time.Millisecond)); ; {
		var heard time.Time
		f.locked(func() {
			if n := f.nodes[name]; n != nil && n.session != nil && n.session.instance != instance {
				heard = n.leaseFrom
			}
		})
		if heard.After(proofAfter) {
			return refusal.New(refusal.Conflict, "another agent is online as %s with the same credential, so this one's data directory must be a copy of that one's", name)
		} else if time.Since(heard) > 3*heartbeat {
			return nil
		}
		select {
		case <-looks:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
