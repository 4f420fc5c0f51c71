package farm

import (
	"bytes"
	"errors"

	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// compareWithHistory marks which of a result's failures are known, and which of its warnings are new. The verdict does not depend on it.
func (a *Attempt) compareWithHistory(result *kilnv1.Result) {
	var err error
	for _, f := range result.GetFindings() {
		if f.GetSeverity() == kilnv1.Severity_SEVERITY_ERROR && err == nil {
			f.FirstSeenBuild, f.TimesSeen, err = a.farm.store.Sightings(a.recipe, f.GetFingerprint(), a.ref.GetBuildId())
			a.noteSDKOfOtherNode(f)
		}
	}
	if err == nil && result.GetState() == failed {
		err = a.noteChanges(result)
	}
	if err == nil && result.GetWarnings() != nil {
		err = a.findNewWarnings(result)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		a.farm.log.Warn("cannot compare a result with earlier ones", zap.Uint64("build", a.ref.GetBuildId()), zap.Error(err))
	}
}

func (a *Attempt) findNewWarnings(result *kilnv1.Result) error {
	const maxListed = 50
	job, build, err := a.farm.store.LastPass(a.job.GetWorkspace())
	if err != nil {
		return err
	}
	summary, earlier := result.GetWarnings(), job.LastAttempt().GetResult().GetRecordTree()
	summary.SinceBuild = build
	if summary.GetCount() == 0 || bytes.Equal(earlier, result.GetRecordTree()) {
		return nil
	}
	before, err := a.farm.content.ReadRecord(earlier)
	now, nowErr := a.farm.content.ReadRecord(result.GetRecordTree())
	if err = errors.Join(err, nowErr); err != nil {
		summary.SinceBuild = 0
		return err
	}
	// A fingerprint has no line number, so a file can have one several times.
	known := map[string]int{}
	for _, warning := range before.GetWarnings() {
		known[warning.GetFingerprint()]++
	}
	for _, warning := range now.GetWarnings() {
		known[warning.GetFingerprint()]--
		if known[warning.GetFingerprint()] >= 0 {
			continue
		}
		summary.NewCount++
		if summary.GetNewCount() <= maxListed {
			summary.NewWarnings = append(summary.NewWarnings, warning)
		}
	}
	return nil
}
