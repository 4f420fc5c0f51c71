package farm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/compare"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// noteChanges adds to each error what has changed since the job last passed, as far as that bears on the error.
func (a *Attempt) noteChanges(result *kilnv1.Result) error {
	job, build, err := a.farm.store.LastPass(a.job.GetWorkspace())
	if err != nil {
		return err
	}
	var trees [2]blob.Digest
	for i, id := range []uint64{build, a.ref.GetBuildId()} {
		source, err := a.farm.store.Source(id)
		if err != nil {
			return err
		}
		trees[i], _ = blob.Parse(source.GetTree()) // It was accepted with the build.
	}
	since := compare.NewSincePass(build, job.LastAttempt().GetResult(), result)
	if since.ReadTrees(a.farm.content.Blobs, trees[0], trees[1]) != nil { // The older tree may have been swept.
		since = compare.NewSincePass(build, job.LastAttempt().GetResult(), result)
	}
	for _, f := range result.GetFindings() {
		if f.GetSeverity() == finding.Error {
			f.Changes = since.BearingOn(f)
		}
	}
	return nil
}

// noteSDKOfOtherNode adds to the remedy for a missing file, if its name starts with that of an SDK which only other nodes have.
func (a *Attempt) noteSDKOfOtherNode(f *kilnv1.Finding) {
	if !slices.Contains([]string{finding.HeaderMissing, finding.LibraryMissing, finding.DependencyMissing}, f.GetKind()) || len(f.GetLeads()) > 0 {
		return
	}
	subject := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(f.GetSubject()), "-l"), "lib")
	var sdk string
	var nodes []string
	a.farm.locked(func() {
		for name, n := range a.farm.nodes {
			for _, has := range n.record.GetMachine().GetSdks() {
				if strings.HasPrefix(subject, has.GetName()) && (sdk == "" || sdk == has.GetName()) {
					sdk, nodes = has.GetName(), append(nodes, name)
				}
			}
		}
	})
	if len(nodes) > 0 && !slices.Contains(nodes, a.node) {
		f.Remedy = fmt.Sprintf("By its name, it may be part of the SDK %s, which %s has and this node has not. To build there, add sdks: {%[1]s: \"*\"} to the recipe. Otherwise: %[3]s",
			sdk, slices.Min(nodes), f.GetRemedy())
	}
}
