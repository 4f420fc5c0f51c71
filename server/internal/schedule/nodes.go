package schedule

import (
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type node struct {
	name    string
	machine *kilnv1.Machine
	online  bool
	runs    map[JobID]Run
	classes map[*class]bool // those that it fits
	// workspaces are the keys under which Scheduler.holders lists this node.
	workspaces map[string]bool
	calendar   Calendar
	heldFor    *entry
	// heldNeed is what the job that the node is held for needs of it.
	heldNeed Need
	hasRun   bool
}

func byName(a, b *node) int { return strings.Compare(a.name, b.name) }

func (n *node) slots() int { return int(n.machine.GetSlots()) }

func (n *node) freeSlots() int {
	if !n.online {
		return 0
	}
	for _, run := range n.runs {
		if run.Job.Need.wanted.GetExclusive() {
			return 0
		}
	}
	return n.slots() - len(n.runs)
}

func (n *node) updateClasses() {
	for c := range n.classes {
		c.update(n)
	}
}

// SetNode adds a node, offline, or replaces its machine.
func (s *Scheduler) SetNode(name string, machine *kilnv1.Machine) {
	n := s.nodes[name]
	if n == nil {
		n = &node{name: name, runs: map[JobID]Run{}, classes: map[*class]bool{}, workspaces: map[string]bool{}}
		i, _ := slices.BinarySearchFunc(s.sorted, n, byName)
		s.nodes[name], s.sorted = n, slices.Insert(s.sorted, i, n)
	}
	n.machine = machine
	for _, c := range s.classes {
		c.setFits(n, c.need.Fits(name, machine))
	}
}

// SetOnline says whether a known node can be given jobs.
func (s *Scheduler) SetOnline(name string, online bool) {
	n := s.nodes[name]
	n.online = online
	n.updateClasses()
}

// SetCalendar replaces a known node's reservations.
func (s *Scheduler) SetCalendar(name string, calendar Calendar) { s.nodes[name].calendar = calendar }

// RemoveNode forgets a node that runs nothing.
func (s *Scheduler) RemoveNode(name string) {
	s.SetWorkspaces(name, nil)
	n := s.nodes[name]
	s.releaseHolds(func(h hold) bool { return h.node == n })
	for c := range n.classes {
		c.setFits(n, false)
	}
	delete(s.nodes, name)
	s.sorted = slices.DeleteFunc(s.sorted, func(other *node) bool { return other == n })
}

// FirstNodes names the first few nodes.
func (s *Scheduler) FirstNodes(most int) []string { return firstNames(s.sorted, most) }

func firstNames(nodes []*node, most int) (names []string) {
	for _, n := range nodes[:min(most, len(nodes))] {
		names = append(names, n.name)
	}
	return names
}
