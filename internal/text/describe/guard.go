package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// RefState returns the state of a guarded ref's newest build, or "due" before its first. more says that another is due, or is "".
func RefState(ref *kilnv1.GuardRef) (state, more string) {
	if ref.GetBuildId() == 0 {
		return "due", ""
	} else if ref.GetDue() != "" {
		more = ", another due"
	}
	return ref.GetBuildState().Word(), more
}

// BrokenJob is a job whose last verdict on a guarded ref is a failure.
type BrokenJob struct {
	Name string
	*kilnv1.JobHealth
}

// BrokenJobs returns those of a ref, by name.
func BrokenJobs(ref *kilnv1.GuardRef) (broken []BrokenJob) {
	for _, name := range slices.Sorted(maps.Keys(ref.GetHealth())) {
		if health := ref.GetHealth()[name]; health.GetBrokeIn() != 0 {
			broken = append(broken, BrokenJob{name, health})
		}
	}
	return broken
}

// Verdict says which commit has broken a branch's job, as far as that is known.
func (b BrokenJob) Verdict() string {
	return cmp.Or(b.GetBlame(), "The search for the commit is under way.")
}

// RefTroubles says why a ref's newest commit is not built, and whether its clean build is unlike the warm one.
func RefTroubles(ref *kilnv1.GuardRef) (troubles []string) {
	if ref.GetTrouble() != "" {
		troubles = append(troubles, fmt.Sprintf("%s is not built: %s", ref.Title(), ref.GetTrouble()))
	}
	if ref.GetMismatch() != nil {
		troubles = append(troubles, Mismatch(ref))
	}
	return troubles
}

// Mismatch says how a ref's clean build differs from the warm one.
func Mismatch(ref *kilnv1.GuardRef) string {
	m := ref.GetMismatch()
	return fmt.Sprintf("the clean build %d of %s differs from the warm build %d of the same commit: %s; see 'kiln diff %[3]d %[1]d'",
		m.GetCleanBuild(), ref.Title(), m.GetWarmBuild(), strings.Join(m.GetDifferences(), "; "))
}
