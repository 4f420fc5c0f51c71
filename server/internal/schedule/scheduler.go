package schedule

import (
	"cmp"
	"maps"
	"time"
)

// JobID names a job, and orders jobs by their age.
type JobID struct {
	Build uint64
	Index int
}

// Compare puts the older job first.
func (id JobID) Compare(other JobID) int {
	return cmp.Or(cmp.Compare(id.Build, other.Build), cmp.Compare(id.Index, other.Index))
}

// Job holds what the scheduler needs to know about a job.
type Job struct {
	ID            JobID
	Owner         string
	Priority      int
	Need          Need
	PreferredArch string
	// Workspace can start as a copy of Seed.
	Workspace, Seed string
	// Image is the id of its image, if it has one.
	Image string
	// Clean jobs gain nothing from a kept workspace.
	Clean bool
	// Timeout is 0 if its recipe sets none.
	Timeout time.Duration
	// SubmittedAt sets the job's place in the queue, which it keeps on a retry. QueuedAt is when the current wait began.
	SubmittedAt, QueuedAt time.Time
	// Tried are the nodes on which the job has ended in error.
	Tried []string
}

// Run is a job that takes up a slot.
type Run struct {
	// Job is, for a gang, the job as one group runs it.
	Job     *Job
	Group   int
	Node    string
	Devices []string
	Started time.Time
	// Ends is when the agent expects the job to end, or zero.
	Ends time.Time
}

// Scheduler holds the nodes, and the jobs that are queued or running. It is not safe for concurrent use.
//
// Jobs with the same need form a class, which knows the nodes that fit it and those of them that have a free slot.
// One user's jobs in one class form a lane, of which only the front is looked at.
// So placing a job costs nothing for the other queued jobs, nor for the nodes that do not fit.
type Scheduler struct {
	// maxJobs says how many jobs a user may run at one time; 0 for any number.
	maxJobs func(user string) int

	nodes   map[string]*node
	sorted  []*node // by name
	classes map[NeedKey]*class
	users   map[string]*user // those who have a job
	queued  map[JobID]*entry
	running map[JobID][]*node
	// ended are the runs that Place has yet to count against their owners' turns.
	ended []Run
	holds []hold // the oldest first
	// gangs are those whose turn has come, and that wait for their nodes.
	gangs []*entry
	// holders has, for each workspace, the nodes that keep it and its longest attempt on each, or 0.
	holders map[string]map[*node]time.Duration
	timings map[string]timing // by workspace
}

// New returns a scheduler with no nodes and no jobs. maxJobs limits each user's running jobs, unless it returns 0.
func New(maxJobs func(user string) int) *Scheduler {
	return &Scheduler{maxJobs: maxJobs, nodes: map[string]*node{}, classes: map[NeedKey]*class{}, users: map[string]*user{},
		queued: map[JobID]*entry{}, running: map[JobID][]*node{}, holders: map[string]map[*node]time.Duration{}, timings: map[string]timing{}}
}

// Queue makes a job wait.
func (s *Scheduler) Queue(job *Job) {
	s.Remove(job.ID)
	l := s.laneOf(s.userNamed(job.Owner), s.classOf(job.Need))
	if job.Need.gang == nil { // One copy serves them all. Gangs may differ in their images.
		job.Need = l.class.need
	}
	s.queued[job.ID] = l.insert(job)
}

// Start gives a job a slot of a known node. A gang has a run on each of its nodes.
func (s *Scheduler) Start(runs ...Run) {
	id := runs[0].Job.ID
	s.userNamed(runs[0].Job.Owner).running += len(runs) // First, so that forget keeps the user.
	s.forget(id)
	for _, run := range runs {
		n := s.nodes[run.Node]
		s.running[id], n.runs[id], n.hasRun = append(s.running[id], n), run, true
		n.updateClasses()
	}
}

// Expect updates a job's expected end, if the job still runs on that node.
func (s *Scheduler) Expect(id JobID, name string, ends time.Time) {
	if nodes := s.running[id]; len(nodes) == 0 || nodes[0].name != name {
		return
	}
	for _, n := range s.running[id] {
		run := n.runs[id]
		run.Ends = ends
		n.runs[id] = run
	}
}

// Remove forgets a job, if it is queued or running.
func (s *Scheduler) Remove(id JobID) {
	for _, n := range s.running[id] {
		s.ended = append(s.ended, n.runs[id])
	}
	s.forget(id)
}

func (s *Scheduler) forget(id JobID) {
	if e := s.queued[id]; e != nil {
		delete(s.queued, id)
		s.stopWaiting(e)
		e.lane.remove(e)
		s.dropIfIdle(e.lane.user)
	}
	for _, n := range s.running[id] {
		owner := s.users[n.runs[id].Job.Owner]
		owner.running--
		s.dropIfIdle(owner)
		delete(n.runs, id)
		n.updateClasses()
	}
	delete(s.running, id)
}

// Fitting names the first few nodes that meet a need, including busy and offline ones, and counts them all.
func (s *Scheduler) Fitting(need Need, most int) (names []string, count int) {
	nodes := s.classOf(need).nodes
	return firstNames(nodes, most), len(nodes)
}

// Demand is a number of queued jobs that more nodes would start.
type Demand struct {
	Need Need
	Jobs int
	// Gang is set if the jobs are the places of one gang. Each then takes a node of its own.
	Gang NeedKey
}

// Demands returns the queued jobs by need, in no order. It leaves out the jobs that exceed their owners' limits.
// Of gangs with the same need, it has the places of one that no online node can fill.
func (s *Scheduler) Demands() (demands []Demand) {
	for key, c := range maps.Clone(s.classes) {
		jobs := 0
		for owner, l := range c.lanes {
			jobs += min(len(l.entries), owner.allowance())
		}
		if jobs > 0 && c.need.gang == nil {
			demands = append(demands, Demand{Need: c.need, Jobs: jobs})
		} else if jobs > 0 {
			for _, group := range s.Lacking(c.need.gang, false) {
				demands = append(demands, Demand{group.Need.WithLabel(c.need.gang.Same), group.Nodes, key})
			}
		}
	}
	return demands
}
