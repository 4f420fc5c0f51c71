package schedule

import (
	"slices"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// hindrance is a temporary reason why a job cannot start on a node that fits it.
type hindrance int

const (
	unhindered hindrance = iota
	reserved
	// tooLong is for a job that would run into a reservation, or past the end of an allocation.
	tooLong
	busy
	heldForAnother
	// crowded means that a slot is free, but the job lacks memory or devices, or needs the node to itself.
	crowded
)

// hindrance is given the job's need, or for a gang that of one of its groups.
func (s *Scheduler) hindrance(e *entry, need Need, n *node, now time.Time) hindrance {
	switch h := s.timeHindrance(e.job, n, now); {
	case h != unhindered:
		return h
	case n.freeSlots() <= 0:
		return busy
	case n.heldFor != nil && n.heldFor != e && (need.competesWith(n.heldNeed) || n.heldFor.job.Need.gang != nil && n.freeSlots() == 1):
		return heldForAnother
	case n.lacks(need) != "":
		return crowded
	}
	return unhindered
}

func (s *Scheduler) timeHindrance(job *Job, n *node, now time.Time) hindrance {
	loanEnds := n.machine.GetAllocation().GetEndsAt()
	if len(n.calendar) == 0 && loanEnds == nil {
		return unhindered
	}
	length, known := s.mayTake(job)
	switch r := n.calendar.obstacle(job.Owner, now, length); {
	case r != nil && !startOf(r).After(now):
		return reserved
	// A new allocation accepts any job, because no allocation could offer more time.
	case r != nil, loanEnds != nil && known && n.hasRun && now.Add(length).After(loanEnds.AsTime()):
		return tooLong
	}
	return unhindered
}

// competesWith reports whether two jobs compete for any resource other than a slot.
func (n Need) competesWith(other Need) bool {
	a, b := n.wanted, other.wanted
	return a.GetExclusive() || b.GetExclusive() || min(a.GetMemoryBytes(), b.GetMemoryBytes()) > 0 ||
		min(a.GetGpus(), b.GetGpus()) > 0 || min(a.GetRdmaDevices(), b.GetRdmaDevices()) > 0
}

// lacks names the resource of which the running jobs have left too little. It is empty if there is enough of everything.
func (n *node) lacks(need Need) string {
	switch wanted := need.wanted; {
	case wanted.GetExclusive() && len(n.runs) > 0:
		return "runs other jobs, and this one needs all of it"
	case wanted.GetMemoryBytes() > 0 && n.bookedMemory()+need.memory() > n.machine.GetMemoryBytes():
		return "has too little memory free"
	case wanted.GetGpus() > 0 && len(n.unused(need.gpus(n.machine))) < int(wanted.GetGpus()):
		return "has too few GPUs free"
	case wanted.GetRdmaDevices() > 0 && len(n.unused(n.machine.GetRdmaDevices())) < int(wanted.GetRdmaDevices()):
		return "has too few RDMA devices free"
	}
	return ""
}

func (n *node) bookedMemory() (bytes int64) {
	for _, run := range n.runs {
		bytes += run.Job.Need.memory()
	}
	return bytes
}

// unused returns the ids of the devices that no running job has.
func (n *node) unused(devices []*kilnv1.Device) (ids []string) {
	for _, device := range devices {
		ids = append(ids, device.GetId())
	}
	for _, run := range n.runs {
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(run.Devices, id) })
	}
	return ids
}

// devicesFor chooses the devices of a job for which the node lacks nothing.
func (n *node) devicesFor(need Need) []string {
	return slices.Concat(n.unused(need.gpus(n.machine))[:need.wanted.GetGpus()], n.unused(n.machine.GetRdmaDevices())[:need.wanted.GetRdmaDevices()])
}

// A hold saves a node's freed resources for a job whose turn has come, so that smaller jobs cannot overtake it for ever. Each
// node has at most one hold, and each lane at most one job with holds. A gang's holds save a slot too.
type hold struct {
	entry *entry
	node  *node
}

func (s *Scheduler) holdFor(e *entry, n *node) {
	if n.heldFor == nil && !slices.ContainsFunc(s.holds, func(h hold) bool { return h.entry.lane == e.lane }) {
		s.holds, n.heldFor, n.heldNeed = append(s.holds, hold{e, n}), e, e.job.Need
	}
}

func (s *Scheduler) releaseHolds(unwanted func(hold) bool) {
	s.holds = slices.DeleteFunc(s.holds, func(h hold) bool {
		if !unwanted(h) {
			return false
		}
		h.node.heldFor = nil
		return true
	})
}
