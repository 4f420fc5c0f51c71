// Package describe says what builds, jobs and nodes mean to a person, for the terminal and the dashboard alike.
package describe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Recipe is like "ucx r3", of a build or a release.
func Recipe(b interface {
	GetRecipeName() string
	GetRecipeRevision() uint32
}) string {
	if revision := b.GetRecipeRevision(); revision > 0 {
		return fmt.Sprintf("%s r%d", b.GetRecipeName(), revision)
	}
	return b.GetRecipeName()
}

// Source is like "main 1f2e3d4c+edits".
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

// NewWarnings returns each that is new in any job once, by the build since which it is new.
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

// ReleaseState is "published" for one that has passed.
func ReleaseState(r *kilnv1.Release) string {
	if r.Published() {
		return "published"
	}
	return r.GetState().Word()
}
