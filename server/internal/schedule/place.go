package schedule

import (
	"cmp"
	"slices"
	"time"
)

// Plan is what Place has decided.
type Plan struct {
	// Started has the runs of each job that starts. Only a gang has more than one, in the order of its groups.
	Started [][]Run
	// Waits are the jobs that pass up a free node.
	Waits map[JobID]Wait
	// Review is when the first of those waits ends, and Place is due again. With no wait it is zero.
	Review time.Time
}

// maxSkipped is how far down a lane Place looks for a job that is short enough to end before a reservation.
const maxSkipped = 32

// round is one call of Place.
type round struct {
	*Scheduler
	now     time.Time
	plan    Plan
	waiters map[*node]int
}

// cursor is how far a round has come in a lane.
type cursor struct {
	*lane
	next, skipped int
	done          bool
}

func (c *cursor) entry() *entry { return c.entries[c.next] }

func (c *cursor) isDone() bool {
	return c.done || c.next >= len(c.entries) || len(c.class.free) == 0 || c.user.allowance() == 0
}

// Place starts the jobs that the nodes have room for, user by user in their turns.
// A job that fits no free node, or that waits for a warm one, holds up no other.
func (s *Scheduler) Place(now time.Time) Plan {
	r := &round{Scheduler: s, now: now, plan: Plan{Waits: map[JobID]Wait{}}, waiters: map[*node]int{}}
	for _, run := range s.ended {
		s.noteServed(run, now)
	}
	s.ended = nil
	r.serveHolds()
	for open := s.openLanes(); ; {
		if open = slices.DeleteFunc(open, (*cursor).isDone); len(open) == 0 {
			return r.plan
		}
		r.serve(nextInTurn(open))
	}
}

func (s *Scheduler) openLanes() (open []*cursor) {
	for _, c := range s.classes {
		if len(c.free) == 0 {
			continue
		}
		for _, l := range c.lanes {
			open = append(open, &cursor{lane: l})
		}
	}
	return open
}

// nextInTurn finds the user whose turn it is, and then the first of their jobs.
func nextInTurn(open []*cursor) *cursor {
	next := slices.MinFunc(open, func(a, b *cursor) int { return byTurn(a.entry(), b.entry()) })
	for _, c := range open {
		if c.user == next.user && byDue(c.entry().job, next.entry().job) < 0 {
			next = c
		}
	}
	return next
}

// serveHolds starts the jobs that nodes are held for, and lets a node go that such a job could not have anyway.
func (r *round) serveHolds() {
	for _, e := range slices.Clone(r.gangs) {
		r.serveGang(e)
	}
	for _, h := range slices.Clone(r.holds) {
		if h.entry.job.Need.gang != nil {
			continue
		} else if best := r.survey(h.entry).best; best != nil && h.entry.lane.user.mayStart(h.entry) {
			r.start(h.entry, best)
		}
	}
	lost := map[*entry]bool{}
	for _, h := range r.holds {
		lost[h.entry] = lost[h.entry] || !h.node.online || !h.node.classes[h.entry.lane.class] || !h.entry.lane.user.mayStart(h.entry) ||
			r.timeHindrance(h.entry.job, h.node, r.now) != unhindered
	}
	r.releaseHolds(func(h hold) bool { return lost[h.entry] })
}

func (r *round) serve(c *cursor) {
	e := c.entry()
	if e.job.Need.gang != nil {
		c.done = slices.ContainsFunc(r.gangs, func(waiting *entry) bool { return waiting.lane == e.lane }) || !r.serveGang(e)
		return
	} else if !c.user.mayStart(e) {
		c.done = true
		return
	}
	found := r.survey(e)
	if found.best == nil {
		if found.leastCrowded != nil {
			r.holdFor(e, found.leastCrowded)
		}
		c.next, c.skipped = c.next+1, c.skipped+1
		c.done = !found.shorterMayFit || c.skipped >= maxSkipped
	} else if wait, waits := r.warmerNode(e, found.best); waits {
		c.next++
		r.addWait(e.job, wait)
	} else {
		r.start(e, found.best)
	}
}

func (r *round) start(e *entry, n *node) {
	r.startRuns(Run{Job: e.job, Node: n.name, Devices: n.devicesFor(e.job.Need), Started: r.now})
}

func (r *round) startRuns(runs ...Run) {
	r.Start(runs...)
	for _, run := range runs {
		r.noteServed(run, r.now)
	}
	r.plan.Started = append(r.plan.Started, runs)
}

func (r *round) addWait(job *Job, wait Wait) {
	r.waiters[r.nodes[wait.Node]]++
	r.plan.Waits[job.ID] = wait
	if ends := job.QueuedAt.Add(wait.Patience); r.plan.Review.IsZero() || ends.Before(r.plan.Review) {
		r.plan.Review = ends
	}
}

// survey is what the nodes with a free slot offer a job.
type survey struct {
	best, leastCrowded *node
	shorterMayFit      bool
}

func (r *round) survey(e *entry) (found survey) {
	bestMerit := -1
	for n := range e.lane.class.free {
		switch h := r.hindrance(e, e.job.Need, n, r.now); {
		case h == tooLong:
			found.shorterMayFit = true
		case h == crowded && n.heldFor == nil:
			if other := found.leastCrowded; other == nil || cmp.Or(cmp.Compare(len(n.runs), len(other.runs)), byName(n, other)) < 0 {
				found.leastCrowded = n
			}
		case h == unhindered:
			m := score(e.job, n, r.now)
			if m > bestMerit || m == bestMerit && cmp.Or(cmp.Compare(n.freeSlots(), found.best.freeSlots()), byName(found.best, n)) > 0 {
				found.best, bestMerit = n, m
			}
		}
	}
	return found
}

// score rates how well a node that admits a job suits it. Each criterion outweighs all that follow it.
func score(job *Job, n *node, now time.Time) int {
	isOwners := len(n.calendar) > 0 && n.calendar.At(now) != nil
	return 32*count(!slices.Contains(job.Tried, n.name)) + 16*count(n.machine.GetArch() == job.PreferredArch) + 8*count(isOwners) +
		4*count(n.has(job.Workspace)) + 2*count(n.workspaces[job.Seed] && !n.has(job.Workspace)) + count(n.hasImage(job.Image))
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
