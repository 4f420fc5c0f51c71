package pools

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// Reclaimed is why a job has lost a node that its cluster wanted back.
const Reclaimed = "Slurm has cancelled or preempted its allocation"

// maxNamed is how many offers a reason names.
const maxNamed = 4

// Fits reports whether any pool, online or not, offers a node that meets a need.
func (s *Set) Fits(need schedule.Need) bool { return len(s.offersFor(need)) > 0 }

// CanSupply reports whether the pools, within their limits, offer the nodes that a gang lacks. same is a label that those must have, or "".
func (s *Set) CanSupply(lacking []schedule.Group, same string) bool {
	taken, takenOfPool := map[poolOffer]int{}, map[*Pool]int{}
	for _, group := range lacking {
		offers := s.offersFor(group.Need.WithLabel(same))
		i := slices.IndexFunc(offers, func(o poolOffer) bool {
			return taken[o]+group.Nodes <= int(o.offer.GetMaxAllocations()) && takenOfPool[o.pool]+group.Nodes <= cmp.Or(int(o.pool.record.GetMaxAllocations()), math.MaxInt)
		})
		if i < 0 {
			return false
		}
		taken[offers[i]] += group.Nodes
		takenOfPool[offers[i].pool] += group.Nodes
	}
	return true
}

type poolOffer struct {
	pool  *Pool
	offer *kilnv1.Offer
}

func (o poolOffer) String() string {
	return "pool " + o.pool.record.GetName() + "/" + o.offer.GetName()
}

func (s *Set) allOffers() (offers []poolOffer) {
	for _, p := range s.sorted() {
		for _, offer := range p.record.GetOffers() {
			offers = append(offers, poolOffer{p, offer})
		}
	}
	return offers
}

// offersFor returns the offers that fit, online or not.
func (s *Set) offersFor(need schedule.Need) []poolOffer {
	return slices.DeleteFunc(s.allOffers(), func(o poolOffer) bool { return !fitsOffer(need, o.offer) })
}

// Obstacles says why each offer does not fit.
func (s *Set) Obstacles(need schedule.Need) string {
	var obstacles []string
	for _, o := range s.allOffers() {
		obstacles = append(obstacles, o.String()+" "+need.OfOffer().Obstacle("", o.offer.GetMachine()))
	}
	return prose.FirstFew(obstacles, maxNamed, "; ")
}

// WhyWaiting says what the pools that fit are doing about a need. It is empty if none fits.
func (s *Set) WhyWaiting(need schedule.Need) string {
	var reasons []string
	offers := s.offersFor(need)
	for _, o := range offers {
		if reason := o.whyWaiting(need); reason != "" {
			reasons = append(reasons, o.String()+" "+reason)
		}
	}
	if len(reasons) == 0 && len(offers) > 0 {
		return offers[0].String() + " is about to ask Slurm for a node"
	}
	return prose.FirstFew(reasons, maxNamed, "; ")
}

// whyWaiting is empty for an offer that nothing has been asked of.
func (o poolOffer) whyWaiting(need schedule.Need) string {
	p, name := o.pool, o.offer.GetName()
	trouble := cmp.Or(p.setbacks[cause{offer: name}], p.setbacks[causeOfNeed(name, need)])
	awaited := slices.IndexFunc(p.starting, func(job *kilnv1.ClusterJob) bool { return job.GetOffer() == name && job.GetId() != "" })
	switch {
	case !p.Online:
		return "is offline"
	case awaited >= 0 && !trouble.blocks(time.Now()):
		return describeClusterJob(p.starting[awaited])
	case trouble != nil:
		return trouble.String()
	case slices.ContainsFunc(p.starting, func(job *kilnv1.ClusterJob) bool { return job.GetOffer() == name }):
		return "is asking Slurm for a node"
	case p.room(o.offer) <= 0:
		return "is at its limit, with " + english.Plural(len(p.jobsOf(o.offer)), "allocation", "")
	}
	return ""
}

func describeClusterJob(job *kilnv1.ClusterJob) string {
	switch {
	case !job.GetPending():
		return fmt.Sprintf("is starting an agent in Slurm job %.20s", job.GetId())
	case job.GetReason() == "":
		return fmt.Sprintf("waits for Slurm job %.20s", job.GetId())
	}
	return fmt.Sprintf("waits for Slurm job %.20s (%.200s)", job.GetId(), job.GetReason())
}
