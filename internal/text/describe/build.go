// Package describe formats builds, jobs and nodes for people. The terminal and the dashboard both use it.
package describe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Recipe formats the recipe of a build or a release, like "ucx r3".
func Recipe(b interface {
	GetRecipeName() string
	GetRecipeRevision() uint32
}) string {
	if revision := b.GetRecipeRevision(); revision > 0 {
		return fmt.Sprintf("%s r%d", b.GetRecipeName(), revision)
	}
	return b.GetRecipeName()
}

// Source formats a build's branch and commit, like "main 1f2e3d4c+edits".
func Source(b *kilnv1.Build) string {
	if b.GetCommit() == "" {
		return "no commit"
	}
	source := strings.TrimSpace(fmt.Sprintf("%s %.8s", b.GetBranch(), b.GetCommit()))
	if b.GetDirty() {
		source += "+edits"
	}
	return source
}

// Tally counts jobs by state: "2 passed, 1 failed".
func Tally(b *kilnv1.Build) string {
	counts := map[kilnv1.State]int{}
	for _, j := range b.GetJobs() {
		counts[j.GetState()]++
	}
	var parts []string
	for _, s := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[s], s.Word()))
	}
	return strings.Join(parts, ", ")
}

// NewWarnings returns the new warnings of all jobs, without duplicates, keyed by the earlier build that they were compared
// with.
func NewWarnings(b *kilnv1.Build) map[uint64][]*kilnv1.Warning {
	bySince, seen := map[uint64][]*kilnv1.Warning{}, map[string]bool{}
	for _, j := range b.GetJobs() {
		summary := Attempt(j).GetResult().GetWarnings()
		for _, w := range summary.GetNewWarnings() {
			if key := fmt.Sprint(w.GetFingerprint(), w.GetLine()); !seen[key] {
				seen[key], bySince[summary.GetSinceBuild()] = true, append(bySince[summary.GetSinceBuild()], w)
			}
		}
	}
	return bySince
}

// ReleaseState returns a release's state as a word, which is "published" if it has passed.
func ReleaseState(r *kilnv1.Release) string {
	if r.Published() {
		return "published"
	}
	return r.GetState().Word()
}
