package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file explains why a job waits, and for how long. It does not affect scheduling.

// Blocked reports whether a job is queued, and cannot start now.
func (s *Scheduler) Blocked(id JobID, now time.Time) bool {
	e := s.queued[id]
	if e == nil {
		return false
	} else if e.job.Need.gang != nil { // Each change is followed by a Place.
		return true
	}
	for n := range e.lane.class.free {
		if s.hindrance(e, e.job.Need, n, now) == unhindered {
			return !e.lane.user.mayStart(e)
		}
	}
	return true
}

// FreeNodes counts the nodes that could start a user's job now.
func (s *Scheduler) FreeNodes(user string, need Need, now time.Time) (nodes int) {
	asked := &entry{job: &Job{Owner: user, Need: need}}
	for n := range s.classOf(need).free {
		nodes += count(s.hindrance(asked, need, n, now) == unhindered)
	}
	return nodes * count(s.AtLimit(user) == 0)
}

// AtLimit returns how many jobs a user may run, if they run that many; and else 0.
func (s *Scheduler) AtLimit(name string) int {
	if u := s.users[name]; u != nil && u.allowance() == 0 {
		return u.maxJobs
	}
	return 0
}

// HeldByLimit returns how many jobs a queued job's user may run, if that keeps it from starting; and else 0.
func (s *Scheduler) HeldByLimit(id JobID) int {
	if e := s.queued[id]; e != nil && !e.lane.user.mayStart(e) {
		return e.lane.user.maxJobs
	}
	return 0
}

// Hindrance says what keeps a queued job, or a group of a gang, off an online node that fits it: "is busy".
func (s *Scheduler) Hindrance(id JobID, group int, name string, now time.Time) string {
	e, n := s.queued[id], s.nodes[name]
	if e == nil { // A change that is not stored yet has placed it.
		return "is free"
	}
	need := e.job.InGroup(group).Need
	length, _ := s.mayTake(e.job)
	switch h, r := s.hindrance(e, need, n, now), n.calendar.obstacle(e.job.Owner, now, length); {
	case h == unhindered && e.job.Need.gang != nil:
		return "is free"
	case h == reserved:
		return fmt.Sprintf("is %s until %s", r.Purpose(), prose.Clock(endOf(r), now))
	case h == tooLong && r != nil:
		return fmt.Sprintf("is %s from %s, too soon for this job", r.Purpose(), prose.Clock(startOf(r), now))
	case h == tooLong:
		return "has too little of its allocation left"
	case h == heldForAnother:
		return fmt.Sprintf("is being cleared for build %d", n.heldFor.job.ID.Build)
	case h == crowded:
		return n.lacks(need)
	}
	return "is busy"
}

// Outlook is a rough forecast for a queued job.
type Outlook struct {
	// Ahead counts, by user, the jobs that should start before it on the same nodes.
	Ahead map[string]int
	// Starts is zero if no node that fits is online, and for a gang.
	Starts time.Time
}

// maxSampled is how many of a class's nodes a forecast samples.
const maxSampled = 64

// Outlook forecasts for a job, if it is queued.
func (s *Scheduler) Outlook(id JobID, now time.Time) Outlook {
	e := s.queued[id]
	if e == nil {
		return Outlook{}
	}
	nodes := e.lane.class.nodes
	sample := nodes[:min(len(nodes), maxSampled)]
	ahead, jobs, work := s.ahead(e, sample, now)
	var chances []time.Time
	for i := 0; i < len(sample) && e.job.Need.gang == nil; i++ {
		chances = append(chances, s.startTimes(e.job, sample[i], now)...)
	}
	if len(chances) == 0 {
		return Outlook{Ahead: ahead}
	}
	slices.SortFunc(chances, time.Time.Compare)
	u, usual := e.lane.user, work/time.Duration(max(1, jobs))
	starts := startAfter(jobs*len(sample)/len(nodes), chances, usual)
	if u.maxJobs > 0 {
		starts = later(starts, startAfter(ahead[u.name], s.allowedAt(u, ahead[u.name]+1, now), usual))
	}
	return Outlook{ahead, starts}
}

// startAfter estimates when a job starts, given the jobs ahead of it, their length, and the times at which slots come free.
func startAfter(others int, places []time.Time, length time.Duration) time.Time {
	return places[others%len(places)].Add(time.Duration(others/len(places)) * length)
}

// ahead counts the jobs that start before this one. Users take turns, so each other user gets as many as the owner does, plus
// all of a higher priority.
func (s *Scheduler) ahead(e *entry, nodes []*node, now time.Time) (byUser map[string]int, jobs int, work time.Duration) {
	rivals := map[*class]bool{}
	for _, n := range nodes {
		maps.Copy(rivals, n.classes)
	}
	own := 0
	for c, l := range e.lane.user.lanes {
		own += l.before(e.job) * count(rivals[c])
	}
	byUser = map[string]int{}
	for _, l := range rivalLanes(e, rivals, nodes, now) {
		owner, first, more := l.user, l.entries[0], 0
		if owner == e.lane.user || first.job.Priority > e.job.Priority {
			more = l.before(e.job)
		} else if turns := own*count(first.job.Priority == e.job.Priority) - byUser[owner.name]; turns >= len(l.entries) {
			more = len(l.entries)
		} else if turns >= 0 {
			more = turns + count(byTurn(first, e) < 0)
		}
		if more > 0 {
			byUser[owner.name] += more
			jobs, work = jobs+more, work+time.Duration(more)*s.usuallyTakes(first.job)
		}
	}
	return byUser, jobs, work
}

// rivalLanes returns the lanes that compete with a job, in a fixed order.
// A lane does not if its owner is locked out of every node that the two share, by a reservation that admits the job.
func rivalLanes(e *entry, classes map[*class]bool, nodes []*node, now time.Time) (lanes []*lane) {
	if online := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.online }); len(online) > 0 {
		nodes = online
	}
	for c := range classes {
		for owner, l := range c.lanes {
			if slices.ContainsFunc(nodes, func(n *node) bool {
				r := n.calendar.At(now)
				return n.classes[c] && (Admits(r, owner.name) || !Admits(r, e.job.Owner))
			}) {
				lanes = append(lanes, l)
			}
		}
	}
	slices.SortFunc(lanes, func(a, b *lane) int { return byDue(a.entries[0].job, b.entries[0].job) })
	return lanes
}

// startTimes returns one possible start time for each such job that a node can run at once.
func (s *Scheduler) startTimes(job *Job, n *node, now time.Time) []time.Time {
	if !n.online {
		return nil
	}
	places := job.Need.capacityOf(n.machine)
	times := slices.Repeat([]time.Time{now}, places)
	for _, run := range n.runs {
		if ends := s.likelyEnd(run, now); run.Job.Need.wanted.GetExclusive() {
			times = slices.Repeat([]time.Time{ends}, places)
		} else if n.freeSlots() <= 0 || places == n.slots() || job.Need.competesWith(run.Job.Need) {
			times = append(times, ends)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	times = times[len(times)-places:]
	length, _ := s.mayTake(job)
	for i, free := range times {
		times[i] = n.calendar.firstChance(job.Owner, free, length)
	}
	return times
}

// capacityOf returns how many such jobs a machine that fits can run at once.
func (n Need) capacityOf(machine *kilnv1.Machine) int {
	places := int64(machine.GetSlots())
	for _, resource := range [][2]int64{
		{1, int64(count(n.wanted.GetExclusive()))}, {machine.GetMemoryBytes(), n.memory()},
		{int64(len(n.gpus(machine))), int64(n.wanted.GetGpus())}, {int64(len(machine.GetRdmaDevices())), int64(n.wanted.GetRdmaDevices())},
	} {
		if has, takes := resource[0], resource[1]; takes > 0 {
			places = min(places, has/takes)
		}
	}
	return int(places)
}

// allowedAt returns when a user's limit has room for each further job: for as many as are wanted, or as it allows at one time.
func (s *Scheduler) allowedAt(u *user, wanted int, now time.Time) []time.Time {
	times := slices.Repeat([]time.Time{now}, min(wanted, u.allowance()))
	if len(times) == wanted {
		return times
	}
	for id, nodes := range s.running {
		if run := nodes[0].runs[id]; run.Job.Owner == u.name {
			times = append(times, slices.Repeat([]time.Time{s.likelyEnd(run, now)}, len(nodes))...)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[max(0, len(times)-u.maxJobs):]
}

// Line returns the first queued jobs of a user, or with "" of everyone, roughly as they should start.
func (s *Scheduler) Line(owner string, most int, now time.Time) []JobID {
	type place struct {
		*entry
		rank, standing int
	}
	var line []place
	for name, u := range s.users {
		if owner != "" && name != owner {
			continue
		}
		var own []*entry
		for _, l := range u.lanes {
			own = append(own, l.entries[:min(most, len(l.entries))]...)
		}
		slices.SortFunc(own, func(a, b *entry) int { return byDue(a.job, b.job) })
		standing := math.MaxInt
		for rank, e := range own[:min(most, len(own))] {
			// Only the user's first job gets credit for its wait, because the wait restarts when that job is served.
			waited := now.Sub(later(e.job.SubmittedAt, e.lane.servedAt))
			standing = min(standing, e.job.Priority+int(waited/PriorityStep)*count(rank == 0))
			line = append(line, place{e, rank, standing})
		}
	}
	slices.SortFunc(line, func(a, b place) int {
		return cmp.Or(cmp.Compare(b.standing, a.standing), cmp.Compare(a.rank, b.rank), byTurn(a.entry, b.entry))
	})
	ids := make([]JobID, min(most, len(line)))
	for i := range ids {
		ids[i] = line[i].job.ID
	}
	return ids
}
