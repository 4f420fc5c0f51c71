package farm

import (
	"bytes"
	"errors"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// compareWithHistory adds to a result which of its failures are known, and which of its warnings are new.
// A verdict stands without that.
func (a *Attempt) compareWithHistory(result *kilnv1.Result) {
	var err error
	for _, f := range result.GetFindings() {
		if f.GetSeverity() == kilnv1.Severity_SEVERITY_ERROR && err == nil {
			f.FirstSeenBuild, f.TimesSeen, err = a.farm.Store.Sightings(a.recipe, f.GetFingerprint(), a.ref.GetBuildId())
		}
	}
	if err == nil && result.GetWarnings() != nil {
		err = a.findNewWarnings(result)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		a.farm.Log.Warn("cannot compare a result with earlier ones", zap.Uint64("build", a.ref.GetBuildId()), zap.Error(err))
	}
}

func (a *Attempt) findNewWarnings(result *kilnv1.Result) error {
	const mostListed = 50
	job, build, err := a.farm.Store.LastPass(a.workspace)
	if err != nil {
		return err
	}
	summary, earlier := result.GetWarnings(), job.LastAttempt().GetResult().GetRecordTree()
	if summary.SinceBuild = build; summary.GetCount() == 0 || bytes.Equal(earlier, result.GetRecordTree()) {
		return nil
	}
	before, err := a.farm.readRecord(earlier)
	now, nowErr := a.farm.readRecord(result.GetRecordTree())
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
		if known[warning.GetFingerprint()]--; known[warning.GetFingerprint()] >= 0 {
			continue
		}
		if summary.NewCount++; summary.GetNewCount() <= mostListed {
			summary.NewWarnings = append(summary.NewWarnings, warning)
		}
	}
	return nil
}

func (f *Farm) readRecord(recordTree []byte) (*kilnv1.Record, error) {
	const largest = 64 << 20
	root, _ := blob.Parse(recordTree) // None is the zero digest, an empty tree.
	entry, err := f.trees.Lookup(root, kilnv1.RecordFile)
	if err != nil || !entry.Kind.IsFile() || entry.Size > largest {
		return nil, err
	}
	var data bytes.Buffer
	record := &kilnv1.Record{}
	if err := blob.Copy(&data, f.Blobs, entry.Digest); err != nil {
		return nil, err
	}
	return record, proto.Unmarshal(data.Bytes(), record)
}
