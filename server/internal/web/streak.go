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
