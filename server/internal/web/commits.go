package web

import (
	"cmp"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A commit has all its builds, the oldest first.
type commit struct{ Builds []*kilnv1.Build }

// Last returns the newest of its builds.
func (c *commit) Last() *kilnv1.Build { return c.Builds[len(c.Builds)-1] }

// guardedRef returns what a branch's guard knows of it, or nil.
func guardedRef(v *visit, of branch) *kilnv1.GuardRef {
	reply, _ := v.api.GetGuard(v.ctx, &kilnv1.GetGuardRequest{Name: of.Guard}) // It may have none, or that may have been removed.
	for _, ref := range reply.GetStatus().GetRefs() {
		if ref.GetKind() == kilnv1.RefKind_REF_KIND_BRANCH && ref.GetName() == of.Name {
			return ref
		}
	}
	return nil
}

// commitsOf takes a branch's builds, the newest first, and returns its commits in git's order. ref is nil unless a guard follows it.
// A guard builds only the branch's head, so its own order is git's. Users build any commit, so theirs go by their dates.
func commitsOf(builds []*kilnv1.Build, ref *kilnv1.GuardRef) (commits []*commit) {
	byHash := map[string]*commit{}
	for _, b := range slices.Backward(builds) {
		c := byHash[b.GetCommit()]
		if slices.Contains(ref.GetDroppedCommits(), b.GetCommit()) {
			continue
		}
		if c == nil {
			c = &commit{}
			byHash[b.GetCommit()], commits = c, append(commits, c)
		} else if b.GetOrigin() == kilnv1.OriginGuard { // The branch may have moved back to it.
			commits = append(slices.DeleteFunc(commits, func(other *commit) bool { return other == c }), c)
		}
		c.Builds = append(c.Builds, b)
	}
	if ref == nil {
		date := func(c *commit) int64 {
			return cmp.Or(c.Builds[0].GetCommittedAt(), c.Builds[0].GetCreatedAt()).GetSeconds()
		}
		slices.SortStableFunc(commits, func(a, b *commit) int { return cmp.Compare(date(a), date(b)) })
	}
	return commits
}

func hasVerdict(j *kilnv1.Job) bool {
	return j.GetState() == kilnv1.State_STATE_PASSED || j.GetState() == kilnv1.State_STATE_FAILED
}

// cell has the last verdict on a commit, or else the last try.
func (c *commit) cell(job string) (cell historyCell) {
	for _, b := range c.Builds {
		if j := jobNamed(b, job); j != nil && (hasVerdict(j) || !hasVerdict(cell.Job)) {
			cell = historyCell{b, j}
		}
	}
	return cell
}

// worstFirst orders the states of a commit's jobs.
var worstFirst = []kilnv1.State{kilnv1.State_STATE_FAILED, kilnv1.State_STATE_RUNNING, kilnv1.State_STATE_QUEUED, kilnv1.State_STATE_ERRORED,
	kilnv1.State_STATE_CANCELLED, kilnv1.State_STATE_PASSED, kilnv1.State_STATE_SKIPPED}

// decisive returns the job that decides a commit's state. A build of some targets does not hide the failures of the others.
func (c *commit) decisive() *kilnv1.Job {
	jobs := each(jobNames([]*commit{c}), func(name string) *kilnv1.Job { return c.cell(name).Job })
	return slices.MinFunc(jobs, func(a, b *kilnv1.Job) int {
		return slices.Index(worstFirst, a.GetState()) - slices.Index(worstFirst, b.GetState())
	})
}

// State is that of the commit's worst job.
func (c *commit) State() string { return c.decisive().GetState().Word() }
