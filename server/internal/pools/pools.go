// Package pools decides how many nodes each Slurm pool should ask its cluster for, and says why jobs wait for them. It does no I/O.
package pools

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Set holds the pools that the farm knows. The farm's lock guards it, and all that it returns.
type Set struct {
	byName map[string]*Pool
	// changed is called when the reason why a job waits may have changed.
	changed func()
}

// A Pool starts agents on one cluster. Only its offers are stored; its tickets say which allocations are wanted.
type Pool struct {
	// Online is false once the pool's process has closed, or has been silent for a lease.
	Online bool

	record *kilnv1.Pool
	seenAt time.Time
	// jobs are the allocations last reported or ordered since. starting are those whose agents have not connected yet.
	jobs, starting []*kilnv1.ClusterJob
	setbacks       setbacks
}

// Tickets are the tokens with which a pool's agents join, by key. Once a ticket is used, its token is the credential of its node.
type Tickets = map[string]*kilnv1.Token

// NewSet returns the stored pools, all offline.
func NewSet(records []*kilnv1.Pool, changed func()) *Set {
	s := &Set{byName: map[string]*Pool{}, changed: changed}
	for _, record := range records {
		s.byName[record.GetName()] = &Pool{record: record, setbacks: setbacks{}}
	}
	return s
}

// Get returns a pool, or nil if it is unknown.
func (s *Set) Get(name string) *Pool { return s.byName[name] }

// Names returns the names of all pools, in no order.
func (s *Set) Names() []string { return slices.Collect(maps.Keys(s.byName)) }

// Open adds a pool that is online. It replaces any of the same name, and so forgets its failures.
func (s *Set) Open(record *kilnv1.Pool, now time.Time) {
	s.byName[record.GetName()] = &Pool{record: record, Online: true, seenAt: now, setbacks: setbacks{}}
	s.changed()
}

// Remove forgets a pool.
func (s *Set) Remove(name string) {
	delete(s.byName, name)
	s.changed()
}

// Expire takes the pools offline that have not been heard since a time.
func (s *Set) Expire(since time.Time) {
	for _, p := range s.byName {
		if p.Online && p.seenAt.Before(since) {
			p.Online = false
			s.changed()
		}
	}
}

// TakeReport notes which allocations a pool's cluster holds, and which have ended.
func (s *Set) TakeReport(p *Pool, report *kilnv1.SyncPoolRequest, valid Tickets, now time.Time) {
	sameJobs := slices.EqualFunc(p.jobs, report.GetJobs(), func(a, b *kilnv1.ClusterJob) bool { return proto.Equal(a, b) })
	if !sameJobs || len(report.GetEnded()) > 0 || p.Online == report.GetClosing() {
		s.changed()
	}
	p.Online, p.seenAt, p.jobs = !report.GetClosing(), now, slices.Clone(report.GetJobs())
	for _, job := range report.GetEnded() {
		switch {
		case valid[job.GetKey()] == nil, report.GetClosing(): // It was meant to end.
		case job.GetId() == "":
			p.setbacks.refused(cause{offer: job.GetOffer()}, fmt.Sprintf("%.500s", job.GetReason()), now)
		default:
			p.NoteWasted(job.GetOffer(), fmt.Sprintf("Slurm job %.20s ended early: %.500s", job.GetId(), job.GetReason()), now)
		}
	}
}

// Offers returns the offers of all pools, with their allocations.
func (s *Set) Offers() (offers []*kilnv1.OfferStatus) {
	for _, p := range s.sorted() {
		for _, offer := range p.record.GetOffers() {
			status := &kilnv1.OfferStatus{Pool: p.record.GetName(), Offer: offer, Online: p.Online, Jobs: p.jobsOf(offer), Trouble: p.setbacks.latestOf(offer)}
			if !p.seenAt.IsZero() {
				status.SeenAt = timestamppb.New(p.seenAt)
			}
			offers = append(offers, status)
		}
	}
	return offers
}

func (s *Set) sorted() []*Pool {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Pool) int { return cmp.Compare(a.record.GetName(), b.record.GetName()) })
}

// Instance identifies the process that last opened the pool.
func (p *Pool) Instance() string { return p.record.GetInstance() }

// NoteWasted counts an allocation of an offer that ran no job.
func (p *Pool) NoteWasted(offer, reason string, now time.Time) {
	p.setbacks.wasted(cause{offer: offer}, reason, now)
}

// Offer returns nil for an offer that the pool no longer makes.
func (p *Pool) Offer(name string) *kilnv1.Offer {
	for _, offer := range p.record.GetOffers() {
		if offer.GetName() == name {
			return offer
		}
	}
	return nil
}

func (p *Pool) jobsOf(offer *kilnv1.Offer) []*kilnv1.ClusterJob {
	return slices.DeleteFunc(slices.Clone(p.jobs), func(job *kilnv1.ClusterJob) bool { return job.GetOffer() != offer.GetName() })
}

// room is how many more nodes of an offer the pool may have.
func (p *Pool) room(offer *kilnv1.Offer) int {
	total := cmp.Or(int(p.record.GetMaxAllocations()), math.MaxInt)
	return min(int(offer.GetMaxAllocations())-len(p.jobsOf(offer)), total-len(p.jobs))
}

// CheckOffers refuses offers with which a pool could start no agent.
func CheckOffers(offers []*kilnv1.Offer) error {
	const maxOffers = 100
	if len(offers) == 0 || len(offers) > maxOffers {
		return refusal.New(refusal.Invalid, "a pool has from 1 to %d offers", maxOffers)
	}
	for _, offer := range offers {
		if err := recipe.CheckName(offer.GetName()); err != nil {
			return refusal.New(refusal.Invalid, "offer %v", err)
		}
		if offer.GetMaxAllocations() < 1 || offer.GetMachine().GetSlots() < 1 || offer.GetIdle().AsDuration() <= 0 {
			return refusal.New(refusal.Invalid, "the offer %s needs a slot, a limit of allocations and an idle time", offer.GetName())
		}
	}
	return nil
}
