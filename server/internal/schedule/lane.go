package schedule

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// The user who has waited longest is served first. These constants adjust that waiting time.
const (
	// PriorityStep is the wait that a point of priority is worth.
	PriorityStep = 10 * time.Minute
	// runningStep is the wait that each running job costs its owner.
	runningStep = time.Minute
)

type user struct {
	name  string
	lanes map[*class]*lane
	// running counts each node of a gang.
	running, maxJobs int
	// savingFor is a gang whose turn has come. The user's other jobs leave room for it within maxJobs.
	savingFor *entry
}

// lane holds one user's queued jobs of one class, sorted by when they are due. It is never empty.
type lane struct {
	user    *user
	class   *class
	entries []*entry
	// servedAt is when the user last got a node that this lane could have used.
	servedAt time.Time
}

type entry struct {
	job  *Job
	lane *lane
}

func (s *Scheduler) userNamed(name string) *user {
	if s.users[name] == nil {
		s.users[name] = &user{name: name, lanes: map[*class]*lane{}, maxJobs: s.maxJobs(name)}
	}
	return s.users[name]
}

func (s *Scheduler) dropIfIdle(u *user) {
	if u.running == 0 && len(u.lanes) == 0 {
		delete(s.users, u.name)
	}
}

// allowance is how many more jobs a user may start.
func (u *user) allowance() int {
	if u.maxJobs == 0 {
		return math.MaxInt32
	}
	return max(0, u.maxJobs-u.running)
}

// mayStart reports whether a job is within its user's limit. A gang that is larger than the limit may run alone.
func (u *user) mayStart(e *entry) bool {
	if u.maxJobs == 0 {
		return true
	}
	wanted := min(e.job.size(), u.maxJobs)
	if u.savingFor != nil && u.savingFor != e {
		wanted += min(u.savingFor.job.size(), u.maxJobs)
	}
	return wanted <= u.allowance()
}

func (j *Job) size() int {
	if j.Need.gang == nil {
		return 1
	}
	return j.Need.gang.Size()
}

func (*Scheduler) laneOf(u *user, c *class) *lane {
	if u.lanes[c] == nil {
		u.lanes[c] = &lane{user: u, class: c}
		c.lanes[u] = u.lanes[c]
	}
	return u.lanes[c]
}

func (j *Job) headStart() time.Duration { return time.Duration(j.Priority) * PriorityStep }

// byDue orders one user's jobs. Priority is only a head start, so that no job waits for ever behind later ones.
func byDue(a, b *Job) int {
	return cmp.Or(a.SubmittedAt.Add(-a.headStart()).Compare(b.SubmittedAt.Add(-b.headStart())), a.ID.Compare(b.ID))
}

// before counts the jobs that are due before job.
func (l *lane) before(job *Job) int {
	if n := len(l.entries); n == 0 || byDue(l.entries[n-1].job, job) < 0 { // As for most new jobs.
		return n
	}
	i, _ := slices.BinarySearchFunc(l.entries, job, func(e *entry, job *Job) int { return byDue(e.job, job) })
	return i
}

func (l *lane) insert(job *Job) *entry {
	e := &entry{job, l}
	l.entries = slices.Insert(l.entries, l.before(job), e)
	return e
}

func (l *lane) remove(e *entry) {
	// Most jobs leave near the front, so only the shorter side of the slice is moved.
	if i := l.before(e.job); i < len(l.entries)/2 {
		copy(l.entries[1:], l.entries[:i])
		l.entries[0], l.entries = nil, l.entries[1:]
	} else {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	if len(l.entries) == 0 {
		delete(l.user.lanes, l.class)
		delete(l.class.lanes, l.user)
	}
}

// turn is earlier for the job whose owner should be served first. A user's wait starts anew each time that they are served,
// so 500 jobs that were submitted together have waited no longer than one.
func (e *entry) turn() time.Time {
	return later(e.job.SubmittedAt, e.lane.servedAt).Add(time.Duration(e.lane.user.running)*runningStep - e.job.headStart())
}

func byTurn(a, b *entry) int { return cmp.Or(a.turn().Compare(b.turn()), a.job.ID.Compare(b.job.ID)) }

// noteServed restarts a user's wait when a run starts or ends. It skips the lanes whose first job the run has overtaken.
// Otherwise a job that waits for a GPU could be starved by its owner's other jobs.
func (s *Scheduler) noteServed(run Run, now time.Time) {
	owner, n := s.users[run.Job.Owner], s.nodes[run.Node]
	if owner == nil || n == nil {
		return
	}
	for c, l := range owner.lanes {
		if n.classes[c] && byDue(l.entries[0].job, run.Job) > 0 {
			l.servedAt = now
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
