package web

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A streak is the failures since a target last passed.
type streak struct {
	First   *kilnv1.Build
	Since   moment
	Commits int
	Cause   string
	// Culprit is the commit that a guard has found by bisecting.
	Culprit string
	// Unbounded is true if no pass is known before it.
	Unbounded bool
}

func streakOf(v *visit, cells []historyCell) (s *streak) {
	for _, cell := range slices.Backward(cells) {
		switch {
		case cell.Job.GetState() == kilnv1.State_STATE_PASSED:
			return s
		case !hasVerdict(cell.Job):
			continue
		case s == nil:
			s = &streak{Cause: cmp.Or(describe.RootCause(cell.Job).GetSummary(), cell.Job.GetReason())}
		}
		s.First, s.Since = cell.Build, v.day(cell.Build.GetCreatedAt())
		s.Commits++
	}
	if s != nil {
		s.Unbounded = true
	}
	return s
}

// healthOf is what a branch's guard knows of its jobs, by their names. The guard may have been removed.
func healthOf(v *visit, of branch) map[string]*kilnv1.JobHealth {
	reply, _ := v.api.GetGuard(v.ctx, &kilnv1.GetGuardRequest{Name: of.Guard})
	for _, ref := range reply.GetStatus().GetRefs() {
		if ref.GetKind() == kilnv1.RefKind_REF_KIND_BRANCH && ref.GetName() == of.Name {
			return ref.GetHealth()
		}
	}
	return nil
}
