package guard

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const branch, tag, pull = kilnv1.RefKind_REF_KIND_BRANCH, kilnv1.RefKind_REF_KIND_TAG, kilnv1.RefKind_REF_KIND_PULL

// refListing holds the refs that a guard follows, as one poll found them.
type refListing struct {
	refs          map[string]*kilnv1.GuardRef
	defaultBranch string
	// pullsErr says why the pull requests are not among them.
	pullsErr error
}

func (s refListing) add(ref *kilnv1.GuardRef) { s.refs[ref.Title()] = ref }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return pattern == name || doublestar.MatchUnvalidated(pattern, name) })
}

func follows(settings *kilnv1.Guard, ref *kilnv1.GuardRef) bool {
	switch ref.GetKind() {
	case branch:
		return matchesAny(settings.GetBranches(), ref.GetName())
	case tag:
		return matchesAny(settings.GetTags(), ref.GetName())
	default:
		return settings.GetPullRequests()
	}
}

func isBuilding(ref *kilnv1.GuardRef) bool {
	return ref.GetBuildId() != 0 && !ref.GetBuildState().Ended()
}

// inOrder lists branches first, and pull requests last.
func inOrder(refs map[string]*kilnv1.GuardRef) []*kilnv1.GuardRef {
	return slices.SortedFunc(maps.Values(refs), func(a, b *kilnv1.GuardRef) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

func setDue(ref *kilnv1.GuardRef) { ref.Due, ref.Trouble = rand.Text(), "" }

// observe marks refs as due for a build: those that have moved, and the new ones that worthBuilding accepts.
func (d *draft) observe(seen refListing, worthBuilding func(*kilnv1.GuardRef) bool) {
	d.DefaultBranch = seen.defaultBranch
	for title, now := range seen.refs {
		ref, known := d.GetRefs()[title]
		if !known {
			ref = &kilnv1.GuardRef{Kind: now.GetKind(), Name: now.GetName()}
			d.Refs[title] = ref
		}
		if known && (ref.GetCommit() != now.GetCommit() || ref.GetGone()) || !known && worthBuilding(ref) {
			setDue(ref)
		}
		ref.Commit, ref.ForgeRef, ref.Base, ref.Gone = now.GetCommit(), now.GetForgeRef(), now.GetBase(), false
	}
	for title, ref := range d.GetRefs() {
		if seen.refs[title] == nil && (ref.GetKind() != pull || seen.pullsErr == nil) {
			ref.Gone, ref.Due, ref.Trouble = true, "", ""
			d.forgetIfGone(ref)
		}
	}
}

// forgetIfGone keeps a ref until its build has had its last statuses.
func (d *draft) forgetIfGone(ref *kilnv1.GuardRef) {
	if ref.GetGone() && !isBuilding(ref) {
		delete(d.Refs, ref.Title())
	}
}

// makeDue marks the refs with a name as due for a build, and reports whether there are any. An empty name means every branch.
func (d *draft) makeDue(name string) (found bool) {
	for _, ref := range d.GetRefs() {
		if !ref.GetGone() && (ref.GetName() == name || name == "" && ref.GetKind() == branch) {
			setDue(ref)
			found = true
		}
	}
	return found
}
