package schedule

import (
	"cmp"
	"maps"
	"slices"
)

// A Gang is what a job needs that takes several nodes at once, as a run does.
type Gang struct {
	Groups []Group
	// Same is a label whose value all of its nodes must share, or "".
	Same string
}

// A Group is a number of nodes that each meet one need.
type Group struct {
	Need  Need
	Nodes int
	// Image is the id of the image that they run, if any.
	Image string
}

// NewGangNeed returns the need of a gang. A node fits it if it fits any of its groups.
func NewGangNeed(gang *Gang) Need { return Need{gang: gang, valid: true} }

// Gang returns nil for the need of a job that takes one node.
func (n Need) Gang() *Gang { return n.gang }

// Size counts the gang's nodes.
func (g *Gang) Size() (nodes int) {
	for _, group := range g.Groups {
		nodes += group.Nodes
	}
	return nodes
}

// A lineup gives each group of a gang some nodes, and no node to two groups.
type lineup struct {
	gang *Gang
	// serves reports whether a node may be one of a group's.
	serves func(n *node, group int) bool
	nodes  [][]*node // by group
	size   int
}

// add gives the node to a group, even if others must change their groups for that. It does nothing if that cannot fill one more place.
// So a lineup is as full as it can be, and of all such, it has the nodes that were added first.
func (l *lineup) add(n *node) {
	if l.place(n, make([]bool, len(l.nodes))) {
		l.size++
	}
}

func (l *lineup) place(n *node, tried []bool) bool {
	for group, members := range l.nodes {
		if len(members) < l.gang.Groups[group].Nodes && l.serves(n, group) {
			l.nodes[group] = append(members, n)
			return true
		}
	}
	for group, members := range l.nodes {
		if tried[group] || !l.serves(n, group) {
			continue
		}
		tried[group] = true
		for i, other := range members {
			if l.place(other, tried) {
				members[i] = n
				return true
			}
		}
	}
	return false
}

func (l *lineup) isFull() bool { return l.size == l.gang.Size() }

// lineUp returns the first lineup that the nodes fill, in their order. Failing that, it returns the fullest.
// A gang whose nodes must share a label has one lineup for each of its values.
func (g *Gang) lineUp(nodes []*node, serves func(n *node, group int) bool) *lineup {
	empty := func() *lineup { return &lineup{gang: g, serves: serves, nodes: make([][]*node, len(g.Groups))} }
	byValue, fullest := map[string]*lineup{}, empty()
	for _, n := range nodes {
		value, hasLabel := n.machine.GetLabels()[g.Same]
		if g.Same != "" && !hasLabel {
			continue
		} else if byValue[value] == nil {
			byValue[value] = empty()
		}
		if byValue[value].add(n); byValue[value].size > fullest.size {
			fullest = byValue[value]
		}
		if fullest.isFull() {
			break
		}
	}
	return fullest
}

// Lacking returns the places of a gang that the known nodes cannot fill, however long it waits for them to be free.
// It counts offline and drained nodes only with evenOffline.
func (s *Scheduler) Lacking(gang *Gang, evenOffline bool) (groups []Group) {
	fitting := s.classesOfGroups(gang)
	l := gang.lineUp(s.classOf(NewGangNeed(gang)).nodes, func(n *node, group int) bool { return fitting(n, group) && (n.online || evenOffline) })
	for i, group := range gang.Groups {
		if group.Nodes -= len(l.nodes[i]); group.Nodes > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// classesOfGroups returns a quick test of whether a node fits a group.
func (s *Scheduler) classesOfGroups(gang *Gang) func(n *node, group int) bool {
	fitting := make([][]*node, len(gang.Groups))
	for i, group := range gang.Groups {
		fitting[i] = s.classOf(group.Need).nodes
	}
	return func(n *node, group int) bool {
		_, fits := slices.BinarySearchFunc(fitting[group], n, byName)
		return fits
	}
}

// serveGang starts a gang whose turn has come, on all of its nodes at once. If some are not free, it holds a place on each until they are.
//
// A gang holds all of its nodes or none, and held nodes wait only for jobs that are running. So no two gangs wait for each other.
func (r *round) serveGang(e *entry) (hasStarted bool) {
	gang, owner := e.job.Need.gang, e.lane.user
	fits := r.classesOfGroups(gang)
	isReady := func(n *node, group int) bool {
		return fits(n, group) && r.hindrance(e, gang.Groups[group].Need, n, r.now) == unhindered
	}
	mayStart := owner.mayStart(e)
	if mayStart {
		if l := gang.lineUp(r.inOrderOfMerit(e, slices.Collect(maps.Keys(e.lane.class.free))), isReady); l.isFull() {
			r.startGang(e, l)
			return true
		}
	}
	l := gang.lineUp(r.inOrderOfReadiness(e, isReady), func(n *node, group int) bool {
		return fits(n, group) && n.online && r.timeHindrance(e.job, n, r.now) == unhindered && (n.heldFor == nil || n.heldFor == e || byTurn(e, n.heldFor) < 0)
	})
	r.stopWaiting(e)
	if !l.isFull() {
		return false
	}
	r.gangs, owner.savingFor = append(r.gangs, e), cmp.Or(owner.savingFor, e)
	for group := 0; group < len(l.nodes) && mayStart; group++ { // No node stays idle only because its user is at their limit.
		for _, n := range l.nodes[group] {
			overtaken := n.heldFor
			r.releaseHolds(func(h hold) bool { return h.entry == overtaken })
			r.holds, n.heldFor, n.heldNeed = append(r.holds, hold{e, n}), e, gang.Groups[group].Need
		}
	}
	return false
}

// stopWaiting lets go of all that is saved for a job.
func (s *Scheduler) stopWaiting(e *entry) {
	s.releaseHolds(func(h hold) bool { return h.entry == e })
	s.gangs = slices.DeleteFunc(s.gangs, func(other *entry) bool { return other == e })
	if owner := e.lane.user; owner.savingFor == e {
		owner.savingFor = nil
	}
}

func (r *round) inOrderOfMerit(e *entry, nodes []*node) []*node {
	merits := make(map[*node]int, len(nodes))
	for _, n := range nodes {
		hasImage := slices.ContainsFunc(e.job.Need.gang.Groups, func(g Group) bool { return n.hasImage(g.Image) })
		merits[n] = score(e.job, n, r.now) + count(hasImage)
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(merits[b], merits[a]), cmp.Compare(b.freeSlots(), a.freeSlots()), byName(a, b))
	})
	return nodes
}

// inOrderOfReadiness puts first the nodes that are ready for a gang, then those that it has been waiting for, and then the least busy.
// So a gang's holds move only to nodes that bring its start nearer.
func (*round) inOrderOfReadiness(e *entry, isReady func(n *node, group int) bool) []*node {
	nodes, ranks := slices.Clone(e.lane.class.nodes), map[*node]int{}
	for _, n := range nodes {
		for group := range e.job.Need.gang.Groups {
			ranks[n] = max(ranks[n], 2*count(isReady(n, group))+count(n.heldFor == e))
		}
	}
	slices.SortStableFunc(nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(ranks[b], ranks[a]), cmp.Compare(len(a.runs), len(b.runs)))
	})
	return nodes
}

func (r *round) startGang(e *entry, l *lineup) {
	var runs []Run
	for group, nodes := range l.nodes {
		job := e.job.InGroup(group)
		for _, n := range slices.SortedFunc(slices.Values(nodes), byName) {
			runs = append(runs, Run{Job: job, Group: group, Node: n.name, Devices: n.devicesFor(job.Need), Started: r.now})
		}
	}
	r.startRuns(runs...)
}

// InGroup returns a gang's job as each node of one group runs it. A job with no gang is its own group 0.
func (j *Job) InGroup(group int) *Job {
	if j.Need.gang == nil {
		return j
	}
	part := *j
	part.Need, part.Image = j.Need.gang.Groups[group].Need, j.Need.gang.Groups[group].Image
	return &part
}
