package metrics

import (
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Snapshot is the farm at one moment.
type Snapshot struct {
	At time.Time
	// Jobs are those that are queued or running.
	Jobs   []Job
	Nodes  []*kilnv1.Node
	Offers []*kilnv1.OfferStatus
	Store  Store
}

// Store holds the disk space that a coordinator's data uses and has free, in bytes.
type Store struct {
	Database, Logs, Blobs   int64
	Free, MinFree, Capacity int64
}

func (c Snapshot) gauges() *set {
	s := &set{}
	c.countJobs(s)
	c.countNodes(s)
	c.countPools(s)
	c.Store.measure(s)
	return s
}

func (c Snapshot) countJobs(s *set) {
	queued := s.gauge("kiln_queue_jobs", "Jobs that wait, by the architecture that they ask for.", wantedArchLabel)
	oldest := s.gauge("kiln_queue_oldest_seconds", "How long the oldest of them has waited.", wantedArchLabel)
	running := s.gauge("kiln_running_jobs", "Jobs that run, by their node's architecture.", archLabel)
	longest := map[string]time.Duration{}
	for _, job := range c.Jobs {
		if job.Record.GetState() == kilnv1.State_STATE_RUNNING {
			running.WithLabelValues(archLabel.of(job.Record.LastAttempt().GetArch())).Inc()
			continue
		}
		arch := wantedArchLabel.of(job.Record.GetRequirements().GetArch())
		queued.WithLabelValues(arch).Inc()
		longest[arch] = max(longest[arch], c.At.Sub(job.queuedAt(len(job.Record.GetAttempts()))))
	}
	for arch, wait := range longest {
		oldest.WithLabelValues(arch).Set(wait.Seconds())
	}
}

func (c Snapshot) countNodes(s *set) {
	nodes := s.gauge("kiln_nodes", "Nodes that the farm knows.", archLabel, nodeStateLabel)
	slots := s.gauge("kiln_slots", "Slots of the nodes that are online.", archLabel)
	reserved := s.gauge("kiln_nodes_reserved", "Nodes that are reserved for a user.", archLabel)
	unsandboxed := s.gauge("kiln_nodes_unsandboxed", "Nodes that are online, and run jobs with no sandbox.", archLabel)
	for _, node := range c.Nodes {
		machine, state := node.GetMachine(), stateOf(node)
		if node.GetState() == kilnv1.NodeState_NODE_STATE_OFFLINE && machine.GetAllocation() != nil {
			continue // A pool's nodes are meant to go.
		}
		arch := archLabel.of(machine.GetArch())
		nodes.WithLabelValues(arch, state).Inc()
		if r := node.GetReservation(); r != nil && !r.GetMaintenance() {
			reserved.WithLabelValues(arch).Inc()
		}
		if state != "online" {
			continue
		}
		slots.WithLabelValues(arch).Add(float64(machine.GetSlots()))
		if machine.GetUnsandboxed() != "" {
			unsandboxed.WithLabelValues(arch).Inc()
		}
	}
}

// stateOf returns a node's state. It separates what an admin has planned from what needs an admin's attention.
func stateOf(node *kilnv1.Node) string {
	switch drain := node.GetDrain(); {
	case drain.GetBy() != "", node.GetReservation().GetMaintenance():
		return "drained"
	case drain != nil:
		return "faulty"
	}
	return nodeStateLabel.of(node.GetState().Word())
}

func (c Snapshot) countPools(s *set) {
	pools := s.gauge("kiln_pools", "Pools that the farm knows.", poolStateLabel)
	isOnline := map[string]bool{}
	for _, offer := range c.Offers {
		isOnline[offer.GetPool()] = offer.GetOnline()
	}
	for _, online := range isOnline {
		if online {
			pools.WithLabelValues("online").Inc()
		} else {
			pools.WithLabelValues("offline").Inc()
		}
	}
}

func (store Store) measure(s *set) {
	size := s.gauge("kiln_store_bytes", "The size of the coordinator's data.", partLabel)
	size.WithLabelValues("database").Set(float64(store.Database))
	size.WithLabelValues("logs").Set(float64(store.Logs))
	size.WithLabelValues("blobs").Set(float64(store.Blobs))
	s.gauge("kiln_store_capacity_bytes", "The size of its disk.").WithLabelValues().Set(float64(store.Capacity))
	s.gauge("kiln_store_free_bytes", "The room left on its disk.").WithLabelValues().Set(float64(store.Free))
	s.gauge("kiln_store_min_free_bytes", "The room below which builds are refused.").WithLabelValues().Set(float64(store.MinFree))
}
