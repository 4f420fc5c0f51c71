package pools

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

var (
	start   = time.Date(2020, time.March, 1, 12, 0, 0, 0, time.UTC)
	anyNode = schedule.NewNeed(&kilnv1.Requirements{})
)

func newOffer(name string, slots, allocations int32) *kilnv1.Offer {
	return &kilnv1.Offer{Name: name, MaxAllocations: allocations, Idle: durationpb.New(time.Minute), Machine: &kilnv1.Machine{Slots: slots}}
}

func openPool(offer *kilnv1.Offer) (*Set, *Pool) {
	s := NewSet(nil, func() {})
	s.Open(&kilnv1.Pool{Name: "hpc", Offers: []*kilnv1.Offer{offer}}, start)
	return s, s.Get("hpc")
}

// queued returns a farm with some queued jobs, and no node that has connected.
func queued(jobs int) Farm {
	return Farm{Demands: []schedule.Demand{{Need: anyNode, Jobs: jobs}}, Node: func(string) *Node { return nil }}
}

func TestPlanOrdersEnoughNodesWithinTheLimits(t *testing.T) {
	for _, c := range []struct {
		slots, allocations int32
		jobs, want         int
	}{{2, 10, 0, 0}, {2, 10, 4, 2}, {2, 10, 5, 3}, {1, 3, 50, 3}, {1, 100, 50, maxOrders}} {
		s, p := openPool(newOffer("cpu", c.slots, c.allocations))
		if orders, _ := s.Plan(p, nil, queued(c.jobs), start); len(orders) != c.want {
			t.Errorf("%+v: ordered %v", c, orders)
		}
	}
}

func TestPlanGivesUpTheNewestPendingAllocationThatNoJobNeeds(t *testing.T) {
	s, p := openPool(newOffer("cpu", 1, 5))
	tickets := Tickets{"old": {}, "new": {}, "running": {}}
	s.TakeReport(p, &kilnv1.SyncPoolRequest{Jobs: []*kilnv1.ClusterJob{
		{Key: "old", Offer: "cpu", Id: "1", Pending: true}, {Key: "new", Offer: "cpu", Id: "2", Pending: true}, {Key: "running", Offer: "cpu", Id: "3"},
	}}, tickets, start)
	if orders, surplus := s.Plan(p, tickets, queued(2), start); len(orders) != 0 || !slices.Equal(surplus, []string{"new"}) {
		t.Errorf("orders %v, surplus %v", orders, surplus)
	}
}

func TestARefusedOfferIsOrderedAgainAfterAGrowingPause(t *testing.T) {
	s, p := openPool(newOffer("cpu", 1, 5))
	now := start
	for _, pause := range []time.Duration{5 * time.Second, 20 * time.Second, 80 * time.Second, 320 * time.Second, MaxBackoff, MaxBackoff} {
		s.TakeReport(p, &kilnv1.SyncPoolRequest{Ended: []*kilnv1.ClusterJob{{Key: "k", Offer: "cpu", Reason: "no such partition"}}}, Tickets{"k": {}}, now)
		now = now.Add(pause)
		if orders, _ := s.Plan(p, nil, queued(1), now.Add(-time.Millisecond)); len(orders) != 0 {
			t.Fatalf("ordered %v before %v had passed", orders, pause)
		}
		if orders, _ := s.Plan(p, nil, queued(1), now); len(orders) != 1 {
			t.Fatalf("ordered %v after %v", orders, pause)
		}
	}
}

func TestAPoolStopsOrderingAnOfferWhoseAllocationsRunNothing(t *testing.T) {
	s, p := openPool(newOffer("cpu", 1, 5))
	now := start
	for range MaxWasted {
		p.NoteWasted("cpu", "the agent crashed", now)
		now = now.Add(time.Hour)
	}
	if orders, _ := s.Plan(p, nil, queued(1), now); len(orders) != 0 {
		t.Errorf("ordered %v", orders)
	}
	const want = "pool hpc/cpu has given up after 5 tries, until the pool is started again: the agent crashed"
	if got := s.WhyWaiting(anyNode); got != want {
		t.Errorf("got %q", got)
	}
}

func TestASilentPoolGoesOffline(t *testing.T) {
	s, p := openPool(newOffer("cpu", 1, 5))
	s.Expire(start)
	if !p.Online {
		t.Error("a pool that was just heard is offline")
	}
	s.Expire(start.Add(time.Second))
	if got := s.WhyWaiting(anyNode); got != "pool hpc/cpu is offline" {
		t.Errorf("got %q", got)
	}
}

func TestCheckOffers(t *testing.T) {
	if err := CheckOffers([]*kilnv1.Offer{newOffer("cpu", 1, 1)}); err != nil {
		t.Error(err)
	}
	for _, offers := range [][]*kilnv1.Offer{nil, {newOffer("a b", 1, 1)}, {newOffer("cpu", 0, 1)}, {newOffer("cpu", 1, 0)}} {
		if CheckOffers(offers) == nil {
			t.Errorf("accepted %v", offers)
		}
	}
}

func TestAGangGetsItsNodesInOneAllocation(t *testing.T) {
	state := Farm{Node: func(string) *Node { return nil }}
	plan := func(s *Set, p *Pool, tickets Tickets) ([]Order, []string) {
		other := schedule.NewNeed(&kilnv1.Requirements{Exclusive: true})
		state.Demands = []schedule.Demand{{Need: anyNode, Jobs: 2, Gang: "g"}, {Need: other, Jobs: 1, Gang: "g"}}
		return s.Plan(p, tickets, state, start)
	}
	s, p := openPool(newOffer("cpu", 4, 5))
	if orders, _ := plan(s, p, nil); !slices.Equal(orders, []Order{{"cpu", 3}}) {
		t.Errorf("ordered %v", orders)
	}
	tickets, report := Tickets{}, &kilnv1.SyncPoolRequest{}
	for _, key := range []string{"a", "b", "c"} {
		tickets[key], report.Jobs = &kilnv1.Token{}, append(report.Jobs, &kilnv1.ClusterJob{Key: key, Offer: "cpu", Id: "1", Pending: true})
	}
	s.TakeReport(p, report, tickets, start)
	if orders, surplus := plan(s, p, tickets); len(orders)+len(surplus) > 0 {
		t.Errorf("while that is pending: orders %v, surplus %v", orders, surplus)
	}
	if _, surplus := s.Plan(p, tickets, queued(1), start); len(surplus) > 0 {
		t.Errorf("a part of an allocation is given up: %v", surplus)
	}
}
