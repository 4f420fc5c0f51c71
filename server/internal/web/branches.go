package web

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/kiln/kiln/internal/text/describe"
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
	// Examined is set if there are more builds than that, whose branches may be missing.
	Examined int
}

type branchRow struct {
	branch
	// State is that of its newest commit, and More may say that another build is due.
	State, More string
	// Last is the newest commit's build. It may be nil for a guarded branch.
	Last *buildRow
	// Cause is for a branch that no guard follows, and Broken for one that a guard does.
	Cause    string
	Broken   []describe.BrokenJob
	Troubles []string
	// Commits are the last few, the oldest first.
	Commits []*commit
}

type guardRow struct {
	*kilnv1.GuardStatus
	Checked  moment
	Branches []link
}

func serveBranches(v *visit) error {
	const maxPages = 3
	builds, more, err := recentBuilds(v, &kilnv1.ListBuildsRequest{}, maxPages, func([]*kilnv1.Build) bool { return false })
	if err != nil {
		return err
	}
	guards, err := v.api.ListGuards(v.ctx, &kilnv1.ListGuardsRequest{})
	if err != nil {
		return err
	}
	byBranch := map[branch][]*kilnv1.Build{}
	for _, b := range builds {
		if isOfBranch(b) {
			byBranch[branchOf(b)] = append(byBranch[branchOf(b)], b)
		}
	}
	body := branchesPage{Guards: rowsOf(v, guards.GetGuards(), newGuardRow), Branches: append(guardedRows(v, guards.GetGuards(), byBranch), usersRows(v, byBranch)...)}
	if more {
		body.Examined = len(builds)
	}
	return v.show(page{Template: "branches", Title: "Branches", Section: "/branches", Refresh: seldom, Body: body})
}

func lastFew(commits []*commit) []*commit {
	const maxShown = 20
	return commits[max(0, len(commits)-maxShown):]
}

// guardedRows has the answers of 'kiln guard show'. The builds give only the earlier commits.
func guardedRows(v *visit, guards []*kilnv1.GuardStatus, builds map[branch][]*kilnv1.Build) (rows []branchRow) {
	for _, status := range guards {
		for _, ref := range status.GetRefs() {
			if ref.GetKind() != kilnv1.RefKind_REF_KIND_BRANCH {
				continue
			}
			row := branchRow{branch: branch{status.GetGuard().GetRecipeName(), ref.GetName(), status.GetGuard().GetName()},
				Broken: describe.BrokenJobs(ref), Troubles: describe.RefTroubles(ref)}
			row.Commits = lastFew(commitsOf(builds[row.branch], ref))
			row.State, row.More = describe.RefState(ref)
			if reply, err := v.api.GetBuild(v.ctx, &kilnv1.GetBuildRequest{Id: ref.GetBuildId()}); err == nil {
				row.Last = new(newBuildRow(v, reply.GetBuild()))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func usersRows(v *visit, builds map[branch][]*kilnv1.Build) (rows []branchRow) {
	for of, own := range builds {
		if of.Guard != "" {
			continue
		}
		commits := commitsOf(own, nil)
		newest := commits[len(commits)-1]
		decisive := newest.decisive()
		rows = append(rows, branchRow{branch: of, State: newest.State(), Last: new(newBuildRow(v, newest.Last())), Commits: lastFew(commits),
			Cause: cmp.Or(describe.RootCause(decisive).GetSummary(), decisive.GetReason())})
	}
	slices.SortFunc(rows, func(a, b branchRow) int { return cmp.Compare(b.Last.GetId(), a.Last.GetId()) })
	return rows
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
