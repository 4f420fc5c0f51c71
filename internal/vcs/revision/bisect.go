package revision

import (
	"context"

	"github.com/kiln/kiln/internal/vcs/bisect"
)

// Candidate is a commit to build. If Submodule is set, that submodule is checked out at the commit Pinned.
type Candidate struct{ Commit, Submodule, Pinned string }

// Pins returns the value of Exporter.Pins for this candidate.
func (c Candidate) Pins() map[string]string { return map[string]string{c.Submodule: c.Pinned} }

// Culprit is the first commit that has a failure.
type Culprit struct {
	Summary
	// Unsure lists earlier commits that fail in another way, and so may hide the same failure.
	Unsure []string
	// Inner is set if this commit updates Submodule and the failure came with that. It is the first bad commit in the submodule.
	Inner     *Culprit
	Submodule string
}

// Bisector bisects a repository, and then its submodules.
type Bisector struct {
	// Exporter is used only to locate submodules, and only while no probe runs.
	Exporter *Exporter
	// Probe and Width are as in bisect.Options.
	Probe func(context.Context, Candidate) (bisect.Verdict, error)
	Width func() int
}

// Find searches commits of the exporter's repository.
func (h Bisector) Find(ctx context.Context, graph bisect.Graph) (Culprit, error) {
	found, err := h.search(ctx, graph, h.Exporter.GitDir, func(commit string) Candidate { return Candidate{Commit: commit} })
	if err == nil {
		found.Inner, found.Submodule, err = h.searchSubmodules(ctx, found.Hash)
	}
	return found, err
}

// search bisects a graph of commits from the repository in gitDir.
func (h Bisector) search(ctx context.Context, graph bisect.Graph, gitDir string, of func(commit string) Candidate) (Culprit, error) {
	result, err := bisect.Search(ctx, graph, bisect.Options{Width: h.Width,
		Probe: func(ctx context.Context, commit string) (bisect.Verdict, error) { return h.Probe(ctx, of(commit)) }})
	if err != nil {
		return Culprit{}, err
	}
	summary, err := Summarise(ctx, gitDir, result.Culprit)
	return Culprit{Summary: summary, Unsure: result.Unsure}, err
}

// searchSubmodules bisects the submodules that a culprit updates. It returns nil if the culprit also fails with each submodule's earlier
// commit.
func (h Bisector) searchSubmodules(ctx context.Context, culprit string) (inner *Culprit, path string, _ error) {
	bumps, err := Bumps(ctx, h.Exporter.GitDir, culprit)
	for _, bump := range bumps {
		gitDir, _ := h.Exporter.Locate(ctx, bump.Submodule) // The culprit has been built with it.
		graph, notAhead := Between(ctx, gitDir, bump.From, bump.Commit)
		if gitDir == "" || notAhead != nil {
			continue
		}
		within := func(commit string) Candidate { return Candidate{culprit, bump.Path, commit} }
		if verdict, err := h.Probe(ctx, within(bump.From)); err != nil {
			return nil, "", err
		} else if verdict == bisect.Good {
			found, err := h.search(ctx, graph, gitDir, within)
			return &found, bump.Path, err
		}
	}
	return nil, "", err
}
