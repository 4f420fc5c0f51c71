package describe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Group is one finding, with the jobs that have it.
type Group struct {
	Finding *kilnv1.Finding
	Jobs    []*kilnv1.Job
	// IsRoot is true if the finding is the root cause of any of the jobs.
	IsRoot bool
}

// RootCause returns a job's first error, or nil.
func RootCause(j *kilnv1.Job) *kilnv1.Finding {
	if findings := Attempt(j).GetResult().GetFindings(); len(findings) > 0 && findings[0].GetSeverity() == finding.Error {
		return findings[0]
	}
	return nil
}

// Groups returns the root causes first, then the other errors, and then the rest.
func Groups(b *kilnv1.Build) []*Group {
	var all []*Group
	byKey := map[string]*Group{}
	for _, j := range b.GetJobs() {
		for _, f := range Attempt(j).GetResult().GetFindings() {
			key := f.GetSeverity().Word() + f.GetFingerprint()
			if byKey[key] == nil {
				byKey[key] = &Group{Finding: f}
				all = append(all, byKey[key])
			}
			g := byKey[key]
			g.IsRoot = g.IsRoot || f == RootCause(j)
			if !slices.Contains(g.Jobs, j) {
				g.Jobs = append(g.Jobs, j)
			}
		}
	}
	rank := func(g *Group) kilnv1.Severity {
		if g.IsRoot {
			return 0
		}
		return g.Finding.GetSeverity()
	}
	slices.SortStableFunc(all, func(a, b *Group) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

// RootCauses returns the first error of each job, once for all that share it.
func RootCauses(b *kilnv1.Build) []*Group {
	return slices.DeleteFunc(Groups(b), func(g *Group) bool { return !g.IsRoot })
}

// Names lists the first few of the jobs.
func (g *Group) Names() string {
	var names []string
	for _, j := range g.Jobs {
		names = append(names, j.GetName())
	}
	return prose.FirstFew(names, 4, ", ")
}

// Reach says which of a build's jobs have the finding. It is empty for a build with one job.
func (g *Group) Reach(b *kilnv1.Build) string {
	if len(b.GetJobs()) > 1 && g.Finding.GetSeverity() != finding.Error {
		return "in " + g.Names()
	}
	return g.Scope(b)
}

// Scope says what sets the failing jobs apart from those that passed: "fails only with cuda".
// A job that failed in another way, or has no verdict, proves nothing.
func (g *Group) Scope(b *kilnv1.Build) string {
	if len(b.GetJobs()) < 2 {
		return ""
	} else if len(g.Jobs) == len(b.GetJobs()) {
		return "fails on every target"
	}
	passed := slices.DeleteFunc(slices.Clone(b.GetJobs()), func(j *kilnv1.Job) bool { return j.GetState() != kilnv1.State_STATE_PASSED })
	if len(passed) == 0 {
		return "fails in " + g.Names()
	}
	shared := traits(g.Jobs[0])
	for _, j := range g.Jobs {
		has := traits(j)
		shared = slices.DeleteFunc(shared, func(trait string) bool { return !slices.Contains(has, trait) })
	}
	for _, trait := range shared {
		if slices.ContainsFunc(passed, func(j *kilnv1.Job) bool { return slices.Contains(traits(j), trait) }) {
			continue
		}
		// Targets are often named after their SDK or architecture, and jobs after their image.
		if strings.HasSuffix(trait, " "+g.Names()) || g.isAllIn(b, trait) {
			return "fails only " + trait
		}
		return "fails only " + trait + ", in " + g.Names()
	}
	return "fails only in " + g.Names()
}

// isAllIn reports whether a trait is an image, and every job in that image has the finding.
func (g *Group) isAllIn(b *kilnv1.Build, trait string) bool {
	return trait == imageTrait(g.Jobs[0]) &&
		!slices.ContainsFunc(b.GetJobs(), func(j *kilnv1.Job) bool { return imageTrait(j) == trait && !slices.Contains(g.Jobs, j) })
}

func imageTrait(j *kilnv1.Job) string { return "in " + j.GetImage().GetReference() }

// traits lists the properties that may set a job apart from others, the most telling first.
func traits(j *kilnv1.Job) (all []string) {
	sdks := Attempt(j).GetResult().GetSdks()
	for _, sdk := range sdks {
		all = append(all, "with "+sdk.GetName())
	}
	if j.GetImage() != nil {
		all = append(all, imageTrait(j))
	}
	all = append(all, "on "+RunsOn(j))
	for _, sdk := range sdks {
		all = append(all, "with "+NameAndVersion(sdk), "with "+sdk.GetName()+" on "+Arch(j))
	}
	for _, tool := range Attempt(j).GetResult().GetToolchain() {
		if major, _, _ := strings.Cut(tool.GetVersion(), "."); slices.Contains([]string{"gcc", "clang", "gfortran"}, tool.GetName()) {
			all = append(all, "with "+tool.GetName()+" "+major)
		}
	}
	for _, label := range pairs(j.GetRequirements().GetLabels()) {
		all = append(all, "on "+label)
	}
	return all
}
