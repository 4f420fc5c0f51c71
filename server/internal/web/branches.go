package web

import (
	"cmp"
	"net/url"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A branch is built either by a guard or by users. The users' branch may differ from the guard's branch of the same name.
type branch struct{ Recipe, Name, Guard string }

func branchOf(b *kilnv1.Build) branch { return branch{b.GetRecipeName(), b.GetBranch(), b.GetGuard()} }

// isOfBranch reports whether a build says something of a branch: not one with edits, a pull request, or a probe of an old commit.
func isOfBranch(b *kilnv1.Build) bool {
	return b.GetBranch() != "" && b.GetCommit() != "" && !b.GetDirty() && b.GetOrigin() != kilnv1.OriginBisect &&
		(b.GetGuard() == "" || kilnv1.IsGuardOwner(b.GetOwner()))
}

// URL leads to its history.
func (b branch) URL() string {
	query := url.Values{"recipe": {b.Recipe}, "branch": {b.Name}}
	if b.Guard != "" {
		query.Set("guard", b.Guard)
	}
	return "/history?" + query.Encode()
}

type branchesPage struct {
	Branches []branchRow
	Guards   []guardRow
}

type branchRow struct {
	branch
	Last buildRow
	// Builds are the last few, the oldest first.
	Builds []*kilnv1.Build
}

type guardRow struct {
	*kilnv1.GuardStatus
	Checked  moment
	Branches []link
}

func serveBranches(v *visit) error {
	const maxPages, maxShown = 3, 20
	builds, _, err := recentBuilds(v, &kilnv1.ListBuildsRequest{}, maxPages, func([]*kilnv1.Build) bool { return false })
	if err != nil {
		return err
	}
	guards, err := v.api.ListGuards(v.ctx, &kilnv1.ListGuardsRequest{})
	if err != nil {
		return err
	}
	byBranch := map[branch][]*kilnv1.Build{}
	for _, b := range slices.Backward(builds) {
		if isOfBranch(b) {
			byBranch[branchOf(b)] = append(byBranch[branchOf(b)], b)
		}
	}
	body := branchesPage{Guards: rowsOf(v, guards.GetGuards(), newGuardRow)}
	for b, own := range byBranch {
		body.Branches = append(body.Branches, branchRow{b, newBuildRow(v, own[len(own)-1]), own[max(0, len(own)-maxShown):]})
	}
	slices.SortFunc(body.Branches, func(a, b branchRow) int {
		return cmp.Or(cmp.Compare(min(len(b.Guard), 1), min(len(a.Guard), 1)), cmp.Compare(b.Last.GetId(), a.Last.GetId()))
	})
	return v.show(page{Template: "branches", Title: "Branches", Section: "/branches", Refresh: seldom, Body: body})
}

func newGuardRow(v *visit, status *kilnv1.GuardStatus) guardRow {
	row, guard := guardRow{GuardStatus: status, Checked: v.ago(status.GetCheckedAt())}, status.GetGuard()
	for _, ref := range status.GetRefs() {
		if ref.GetKind() == kilnv1.RefKind_REF_KIND_BRANCH {
			row.Branches = append(row.Branches, link{ref.GetName(), branch{guard.GetRecipeName(), ref.GetName(), guard.GetName()}.URL()})
		}
	}
	return row
}
