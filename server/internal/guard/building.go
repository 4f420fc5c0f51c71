package guard

import (
	"slices"
	"time"

	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A backoff is the wait of a due build that could not start.
type backoff struct {
	until time.Time
	pause time.Duration
}

// buildLoop starts the builds that are due. A ref has one build at a time, so commits that arrive during a build share the next one.
func (g *guard) buildLoop() {
	const firstPause, longestPause = time.Second, 15 * time.Minute
	backoffs := map[string]backoff{} // By the refs' due keys.
	for g.life.Err() == nil {
		changed, refs := g.changed.Next(), inOrder(g.current().GetRefs())
		g.cancelOutdated(refs)
		next, wait := nextToBuild(refs, backoffs, time.Now())
		if i := slices.IndexFunc(refs, awaitsRetry); i >= 0 {
			g.followRetry(refs[i])
		} else if next == nil {
			g.await(changed, wait)
		} else if !g.startBuild(next) {
			pause := min(max(2*backoffs[next.GetDue()].pause, firstPause), longestPause)
			backoffs[next.GetDue()] = backoff{time.Now().Add(pause), pause}
		}
	}
}

// nextToBuild returns a ref to build, or how long to wait for one. It drops the backoffs that no longer apply.
func nextToBuild(refs []*kilnv1.GuardRef, backoffs map[string]backoff, now time.Time) (next *kilnv1.GuardRef, wait time.Duration) {
	wait = time.Minute // A build can stall with no change to the record.
	due := map[string]bool{}
	for _, ref := range refs {
		if ref.GetDue() == "" || isBuilding(ref) {
			continue
		}
		due[ref.GetDue()] = true
		if left := backoffs[ref.GetDue()].until.Sub(now); left > 0 {
			wait = min(wait, left)
		} else if next == nil {
			next = ref
		}
	}
	for key := range backoffs {
		if !due[key] {
			delete(backoffs, key)
		}
	}
	return next, wait
}

// cancelOutdated ends the builds that nobody wants any more, and those that would keep a newer commit waiting for long.
func (g *guard) cancelOutdated(refs []*kilnv1.GuardRef) {
	for _, ref := range refs {
		if !isBuilding(ref) || ref.GetDue() == "" && !ref.GetGone() {
			continue
		}
		build, _ := g.Farm.Build(ref.GetBuildId()) // Its follower hears of an error too.
		if ref.GetGone() || ref.GetKind() == pull && ref.GetCommit() != ref.GetBuildCommit() || isSettled(build, time.Now()) {
			g.cancel(ref.GetBuildId())
		}
	}
}

// isSettled reports whether no more of a build is to be expected soon: it has ended, or the rest waits for a node that is away.
func isSettled(build *kilnv1.Build, now time.Time) bool {
	const soon = time.Hour
	return !slices.ContainsFunc(build.GetJobs(), func(job *kilnv1.Job) bool {
		start := job.GetOutlook().GetStartsAt()
		stalled := job.GetOutlook() != nil && (start == nil || start.AsTime().Sub(now) > soon)
		return !job.GetState().Ended() && !stalled
	})
}

func (g *guard) startBuild(due *kilnv1.GuardRef) (started bool) {
	build, learnt, err := g.submit(due)
	if err != nil {
		if g.life.Err() == nil && due.GetTrouble() == "" {
			g.log.Warn("cannot start a build", zap.String("ref", due.Title()), zap.String("commit", due.GetCommit()), zap.Error(err))
		}
		g.updateUntilSaved(func(d *draft) { d.learn(due, learnt); d.refuse(due, err) })
		return false
	}
	if g.updateUntilSaved(func(d *draft) { d.learn(due, learnt); d.adopt(due, build) }) {
		g.workers.Go(func() { g.follow(due.Title(), build.GetId()) })
	}
	return true
}
