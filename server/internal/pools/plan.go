package pools

import (
	"cmp"
	"slices"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// maxOrders limits the orders of one plan, so that the pool does not spend so long in sbatch that its lease expires.
const maxOrders = 8

// A Node is a node whose agent a pool has started, and which has connected.
type Node struct {
	Name    string
	Machine *kilnv1.Machine
	// HasWorked is true once it has been given a job.
	HasWorked bool
	// Checks must be the same value for as long as the node exists.
	Checks *Checks
}

// Checks remembers what a node has been compared with, so that it counts for or against its offer only once.
type Checks struct{ done []cause }

// isFirst is true once for each cause.
func (c *Checks) isFirst(of cause) bool {
	if slices.Contains(c.done, of) {
		return false
	}
	c.done = append(c.done, of)
	return true
}

// Farm is the state of the farm, as a plan needs it.
type Farm struct {
	// Demands are the queued jobs.
	Demands []schedule.Demand
	// Node returns nil for a node whose agent has yet to connect.
	Node func(name string) *Node
}

// An Order asks for one allocation. Only a gang needs more than one node in it.
type Order struct {
	Offer string
	Nodes int
}

// Plan returns the allocations that a pool should get, and the keys of its pending nodes that no job needs.
func (s *Set) Plan(p *Pool, valid Tickets, state Farm, now time.Time) (orders []Order, surplus []string) {
	demands := s.sortDemands(state.Demands)
	p.setbacks.forgetUnless(func(c cause) bool { return slices.ContainsFunc(demands, c.concerns(p)) })
	p.starting = nil
	for _, job := range p.jobs {
		token := valid[job.GetKey()]
		if token == nil {
			continue
		}
		if n := state.Node(token.GetNode()); n != nil {
			s.checkNode(p, n, demands, now)
		} else {
			p.starting = append(p.starting, job)
		}
	}
	expected := s.expectedNodes()
	gangOrders := map[gangOffer]int{}
	for _, demand := range demands {
		for _, n := range expected {
			n.take(&demand)
		}
		for _, offer := range p.record.GetOffers() {
			for demand.Jobs > 0 && len(orders) < maxOrders && fitsOffer(demand.Need, offer) && p.mayOrder(offer, demand, now) {
				added := p.expect(offer, &demand)
				expected = append(expected, added...)
				if i, isOrdered := gangOrders[gangOffer{demand.Gang, offer}]; isOrdered && demand.Gang != "" {
					orders[i].Nodes += len(added)
				} else {
					gangOrders[gangOffer{demand.Gang, offer}], orders = len(orders), append(orders, Order{offer.GetName(), len(added)})
				}
			}
		}
	}
	return orders, surplusOf(expected, valid)
}

// gangOffer names the one allocation in which a gang gets all of its nodes of an offer.
type gangOffer struct {
	gang  schedule.NeedKey
	offer *kilnv1.Offer
}

// nodesAtOnce is how many nodes one order for a demand has.
func nodesAtOnce(demand schedule.Demand) int {
	if demand.Gang == "" {
		return 1
	}
	return demand.Jobs
}

// expect notes the nodes of one order, which take their share of a demand.
func (p *Pool) expect(offer *kilnv1.Offer, demand *schedule.Demand) (nodes []*expectedNode) {
	for range nodesAtOnce(*demand) {
		n := newExpectedNode(&kilnv1.ClusterJob{Offer: offer.GetName(), Pending: true}, offer)
		n.take(demand)
		nodes, p.jobs, p.starting = append(nodes, n), append(p.jobs, n.job), append(p.starting, n.job)
	}
	return nodes
}

// surplusOf returns the keys of the pending allocations of which no node is needed.
func surplusOf(expected []*expectedNode, valid Tickets) (keys []string) {
	isUsed := map[string]bool{}
	for _, n := range expected {
		isUsed[n.job.GetId()] = isUsed[n.job.GetId()] || n.used
	}
	for _, n := range expected {
		if !isUsed[n.job.GetId()] && n.job.GetPending() && valid[n.job.GetKey()] != nil {
			keys = append(keys, n.job.GetKey())
		}
	}
	return keys
}

// sortDemands puts first the demands that the fewest offers fit. The order is fixed, so that one plan does not undo the last.
func (s *Set) sortDemands(demands []schedule.Demand) []schedule.Demand {
	choices := map[schedule.NeedKey]int{}
	for _, demand := range demands {
		choices[demand.Need.Key()] = len(s.offersFor(demand.Need))
	}
	slices.SortFunc(demands, func(a, b schedule.Demand) int {
		first, second := a.Need.Key(), b.Need.Key()
		return cmp.Or(cmp.Compare(choices[first], choices[second]), cmp.Compare(first, second), cmp.Compare(a.Gang, b.Gang))
	})
	return demands
}

// checkNode counts a node for or against its offer: once for working at all, and once for each need that the offer claims to meet.
func (s *Set) checkNode(p *Pool, n *Node, demands []schedule.Demand, now time.Time) {
	offer := p.Offer(n.Machine.GetAllocation().GetOffer())
	if whole := (cause{offer: offer.GetName()}); n.HasWorked && n.Checks.isFirst(whole) {
		delete(p.setbacks, whole)
	}
	for _, demand := range demands {
		c := causeOfNeed(offer.GetName(), demand.Need)
		if !fitsOffer(demand.Need, offer) || !n.Checks.isFirst(c) {
			continue
		}
		if obstacle := demand.Need.Obstacle(n.Name, n.Machine); obstacle == "" {
			delete(p.setbacks, c)
		} else {
			p.setbacks.wasted(c, n.Name+" "+obstacle+", which is not what was offered", now)
			s.changed()
		}
	}
}

func fitsOffer(need schedule.Need, offer *kilnv1.Offer) bool {
	return need.OfOffer().Room(offer.GetMachine()) > 0
}

func (p *Pool) mayOrder(offer *kilnv1.Offer, demand schedule.Demand, now time.Time) bool {
	return p.room(offer) >= nodesAtOnce(demand) && !p.setbacks[cause{offer: offer.GetName()}].blocks(now) && !p.setbacks[causeOfNeed(offer.GetName(), demand.Need)].blocks(now)
}

// An expectedNode is an allocation whose agent has yet to connect. free counts the slots that no queued job has claimed.
type expectedNode struct {
	job   *kilnv1.ClusterJob
	offer *kilnv1.Offer
	free  int
	used  bool
	// gangs are those that have claimed it. A gang has a node only once.
	gangs []schedule.NeedKey
}

func newExpectedNode(job *kilnv1.ClusterJob, offer *kilnv1.Offer) *expectedNode {
	return &expectedNode{job: job, offer: offer, free: int(offer.GetMachine().GetSlots())}
}

// take claims slots for as many of a demand's jobs as the node can run at once.
func (n *expectedNode) take(demand *schedule.Demand) {
	room := demand.Need.OfOffer().Room(n.offer.GetMachine())
	taken := min(demand.Jobs, n.free, room)
	if taken == 0 || slices.Contains(n.gangs, demand.Gang) {
		return
	} else if demand.Gang != "" {
		taken, n.gangs = 1, append(n.gangs, demand.Gang)
	}
	demand.Jobs, n.free, n.used = demand.Jobs-taken, n.free-taken, true
	if room < int(n.offer.GetMachine().GetSlots()) { // They use up something other than slots.
		n.free = 0
	}
}

// expectedNodes returns the expected nodes of all pools, so that two pools do not get a node for the same job.
// Those that run come first, and then the oldest.
func (s *Set) expectedNodes() []*expectedNode {
	var started, pending []*expectedNode
	for _, p := range s.sorted() {
		for _, job := range p.starting {
			if b := newExpectedNode(job, p.Offer(job.GetOffer())); p.Online && job.GetPending() {
				pending = append(pending, b)
			} else if p.Online {
				started = append(started, b)
			}
		}
	}
	return append(started, pending...)
}
