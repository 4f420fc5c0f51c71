package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A cold node would take about as long as the workspace's longest attempt, so a job may wait a fraction of that for a warm one.
const (
	patienceDivisor = 2
	maxPatience     = 30 * time.Second
	defaultPatience = 10 * time.Second
)

// Wait is a job's wait for a busy node that holds its workspace.
type Wait struct {
	Node string
	// Patience counts from when the job was queued.
	Patience time.Duration
}

func patience(longestAttempt time.Duration) time.Duration {
	if longestAttempt == 0 {
		return defaultPatience
	}
	return min(longestAttempt/patienceDivisor, maxPatience)
}

// SetWorkspaces replaces the workspaces that a known node holds.
func (s *Scheduler) SetWorkspaces(name string, workspaces []string) {
	n := s.nodes[name]
	before := n.workspaces
	n.workspaces = map[string]bool{}
	for _, workspace := range workspaces {
		s.AddWorkspace(name, workspace, 0)
		delete(before, workspace)
	}
	s.RemoveWorkspaces(name, slices.Collect(maps.Keys(before)))
}

// RemoveWorkspaces notes that a known node no longer holds some.
func (s *Scheduler) RemoveWorkspaces(name string, workspaces []string) {
	n := s.nodes[name]
	for _, workspace := range workspaces {
		delete(n.workspaces, workspace)
		delete(s.holders[workspace], n)
		if len(s.holders[workspace]) == 0 {
			delete(s.holders, workspace)
		}
	}
}

// AddWorkspace notes that an attempt has come to a verdict on a known node, and how long that took.
func (s *Scheduler) AddWorkspace(name, workspace string, took time.Duration) {
	n := s.nodes[name]
	if s.holders[workspace] == nil {
		s.holders[workspace] = map[*node]time.Duration{}
	}
	n.workspaces[workspace], s.holders[workspace][n] = true, max(s.holders[workspace][n], took)
}

// has reports whether a node holds a workspace, or is making it.
func (n *node) has(workspace string) bool {
	for _, run := range n.runs {
		if run.Job.Workspace == workspace {
			return true
		}
	}
	return n.workspaces[workspace]
}

// mayFreeSlotBy is false only if every run is expected to go on past the deadline.
func (n *node) mayFreeSlotBy(deadline time.Time) bool {
	for _, run := range n.runs {
		if !run.Ends.After(deadline) {
			return true
		}
	}
	return false
}

// warmerNode finds a node for which a job should pass up the best of the free ones.
func (r *round) warmerNode(e *entry, free *node) (best Wait, found bool) {
	job, now := e.job, r.now
	if job.Clean || now.Sub(job.QueuedAt) >= maxPatience {
		return best, false
	}
	toBeat := score(job, free, now)
	for n, longest := range r.holders[job.Workspace] {
		wait := Wait{n.name, patience(longest)}
		deadline := job.QueuedAt.Add(wait.Patience)
		if !now.Before(deadline) || !n.online || r.waiters[n] >= n.slots() || !n.classes[e.lane.class] || n.heldFor != nil ||
			slices.Contains(job.Tried, n.name) || score(job, n, now) <= toBeat || !n.mayFreeSlotBy(deadline) || r.timeHindrance(job, n, now) != unhindered {
			continue
		}
		if !found || cmp.Or(cmp.Compare(wait.Patience, best.Patience), cmp.Compare(best.Node, wait.Node)) > 0 {
			best, found = wait, true
		}
	}
	return best, found
}
