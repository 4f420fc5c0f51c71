package guard

import (
	"slices"

	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// mostDropped is more than the dashboard shows of a branch's history.
const mostDropped = 200

// A rewrite is what a force-push has taken from a branch.
type rewrite struct {
	lost map[string]bool
	// built has those of the lost commits that have a build.
	built []string
}

// findRewrite compares a branch's head with the commit of its last build.
func (g *guard) findRewrite(ref *kilnv1.GuardRef) (r rewrite) {
	if ref.GetBuildCommit() == "" {
		return r
	}
	graph, err := revision.Between(g.life, g.mirror.GitDir(), ref.GetCommit(), ref.GetBuildCommit())
	if err != nil { // As a rule, the head has all of the older commits.
		return r
	}
	r.lost = map[string]bool{}
	for _, c := range graph {
		r.lost[c.Hash] = true
	}
	builds, _, _ := g.Store.Builds(0, mostDropped, store.Filter{Owner: kilnv1.GuardOwner(g.name), Branch: ref.GetName()})
	for _, build := range builds {
		if r.lost[build.GetCommit()] {
			r.built = append(r.built, build.GetCommit())
		}
	}
	return r
}

// apply takes the blame from commits that are gone.
func (r rewrite) apply(ref *kilnv1.GuardRef, head string) {
	dropped := slices.DeleteFunc(ref.GetDroppedCommits(), func(commit string) bool { return commit == head || r.lost[commit] })
	dropped = slices.Concat(slices.Compact(r.built), dropped)
	ref.DroppedCommits = dropped[:min(len(dropped), mostDropped)]
	for _, health := range ref.GetHealth() {
		if r.lost[health.GetCulprit()] || health.GetCulprit() == "" && r.lost[health.GetBrokeAt()] {
			health.Rewritten, health.Culprit, health.CulpritDetails = true, "", nil
			health.Blame = "A force-push has taken away the commit that broke it."
		}
	}
}
