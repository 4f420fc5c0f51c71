package guard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// LastPasses returns the builds of a guarded branch or tag in which its jobs have last passed, the newest first.
func (gs *Guards) LastPasses(use recipe.Use) (guard, title string, builds []uint64, _ error) {
	g, ref, err := gs.resolve(use)
	if err != nil {
		return "", "", nil, err
	}
	builds = append(builds, ref.GetBuildId()) // Some of its jobs may have passed already.
	for _, health := range ref.GetHealth() {
		builds = append(builds, health.GetGoodBuild())
	}
	slices.SortFunc(builds, func(a, b uint64) int { return cmp.Compare(b, a) })
	return g.name, ref.Title(), slices.Compact(builds), nil
}

// resolve finds the ref that a use stands for. A guard of that name comes before the other guards of that recipe.
func (gs *Guards) resolve(use recipe.Use) (*guard, *kilnv1.GuardRef, error) {
	name, refName := use.Guard()
	candidates := gs.named(name)
	if len(candidates) == 0 && use.IsPath() { // A developer's directory may have any name.
		candidates = gs.named(use.Name)
	}
	for _, g := range candidates {
		for _, kind := range []kilnv1.RefKind{branch, tag} {
			if ref := g.current().GetRefs()[(&kilnv1.GuardRef{Kind: kind, Name: cmp.Or(refName, g.mainBranch())}).Title()]; ref != nil && !ref.GetGone() {
				return g, ref, nil
			}
		}
	}
	if len(candidates) == 0 {
		return nil, nil, fmt.Errorf("no guard has the name or the recipe %s; guard that too", name)
	}
	return nil, nil, fmt.Errorf("the guard %s does not follow %s; have it do so, or name another branch as %[1]s@BRANCH", candidates[0].name, cmp.Or(refName, "its default branch"))
}

func (gs *Guards) named(name string) (found []*guard) {
	for _, g := range gs.all() {
		if g.name == name {
			found = slices.Insert(found, 0, g)
		} else if g.settings.GetRecipeName() == name {
			found = append(found, g)
		}
	}
	return found
}

// mainBranch is the repository's default branch, unless the guard was given one branch and no other.
func (g *guard) mainBranch() string {
	if branches := g.settings.GetBranches(); len(branches) == 1 && !isGlob(branches[0]) {
		return branches[0]
	}
	return g.current().GetDefaultBranch()
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[{") }

// refOf returns nil for a ref that is no longer guarded.
func (gs *Guards) refOf(used *kilnv1.UsedRef) *kilnv1.GuardRef {
	if g, _ := gs.find(used.GetGuard()); g != nil {
		return g.current().GetRefs()[used.GetRef()]
	}
	return nil
}

func lastPassOf(ref *kilnv1.GuardRef) (build uint64) {
	for _, health := range ref.GetHealth() {
		build = max(build, health.GetGoodBuild())
	}
	return build
}

// usedRefs returns what a branch's jobs stand on. It leaves out a ref that stands on this one, since the two would be built in turn for ever.
func (g *guard) usedRefs(ref *kilnv1.GuardRef, jobs []recipe.Job) []*kilnv1.UsedRef {
	self, found := &kilnv1.UsedRef{Guard: g.name, Ref: ref.Title()}, map[string]*kilnv1.UsedRef{}
	for _, j := range jobs {
		for _, use := range j.Uses {
			if lower, lowerRef, err := g.guards.resolve(use); err == nil {
				used := &kilnv1.UsedRef{Guard: lower.name, Ref: lowerRef.Title(), LastPass: lastPassOf(lowerRef)}
				found[keyOf(used)] = used
			}
		}
	}
	maps.DeleteFunc(found, func(_ string, used *kilnv1.UsedRef) bool { return g.guards.leadsTo(used, self, map[string]bool{}) })
	return slices.SortedFunc(maps.Values(found), func(a, b *kilnv1.UsedRef) int { return cmp.Compare(keyOf(a), keyOf(b)) })
}

func keyOf(used *kilnv1.UsedRef) string { return used.GetGuard() + " " + used.GetRef() }

func (gs *Guards) leadsTo(from, to *kilnv1.UsedRef, seen map[string]bool) bool {
	if seen[keyOf(from)] {
		return false
	}
	seen[keyOf(from)] = true
	return keyOf(from) == keyOf(to) || slices.ContainsFunc(gs.refOf(from).GetUsedRefs(), func(next *kilnv1.UsedRef) bool { return gs.leadsTo(next, to, seen) })
}

// followUsedRefs has branches built again when what they stand on has moved. It goes by the records alone, so a restart loses nothing.
func (gs *Guards) followUsedRefs(ctx context.Context) {
	for ctx.Err() == nil {
		changed := gs.changed.Next()
		for _, g := range gs.all() {
			if g.settings.GetPoll() != nil { // A nightly keeps to its schedule.
				g.rebuildOutdated()
			}
		}
		select {
		case <-changed:
		case <-time.After(time.Minute): // A record may not have been saved.
		case <-ctx.Done():
		}
	}
}

func (g *guard) rebuildOutdated() {
	gs := g.guards
	for title, ref := range g.current().GetRefs() {
		if !slices.ContainsFunc(ref.GetUsedRefs(), gs.hasMoved) || slices.ContainsFunc(ref.GetUsedRefs(), gs.isCatchingUp) {
			continue
		}
		_ = g.update(func(d *draft) {
			if now := d.GetRefs()[title]; proto.Equal(now, ref) && !now.GetGone() && (now.GetDue() == "" || now.GetTrouble() != "") {
				setDue(now)
			}
		})
	}
}

func (gs *Guards) hasMoved(used *kilnv1.UsedRef) bool {
	return lastPassOf(gs.refOf(used)) > used.GetLastPass()
}

// isCatchingUp reports whether a ref in the middle of a stack has yet to be built on what has moved below it.
// A build above it waits for that, so as not to mix an old install with a new one.
func (gs *Guards) isCatchingUp(used *kilnv1.UsedRef) bool {
	g, _ := gs.find(used.GetGuard())
	ref := gs.refOf(used)
	if g == nil || g.settings.GetPoll() == nil || len(ref.GetUsedRefs()) == 0 {
		return false
	}
	return isBuilding(ref) || ref.GetTrouble() == "" && slices.ContainsFunc(ref.GetUsedRefs(), gs.hasMoved)
}
