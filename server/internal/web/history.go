package web

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type historyPage struct {
	branch
	// Broken is for a guarded branch. The targets of any other have streaks.
	Broken   []describe.BrokenJob
	Troubles []string
	// IsCut is true if the branch has older commits than the page shows.
	IsCut bool
	// Commits are the columns, the oldest first.
	Commits []*commit
	Days    []day
	Targets []targetHistory
	// Listed has the commits' last builds, the newest first.
	Listed []buildRow
	// Plotted names the job that Plots are of; empty for the slowest.
	Plotted string
	Plots   []plot
}

type day struct {
	// Label has to fit above the day's commits.
	Label, Exact string
	Commits      int
}

type targetHistory struct {
	Name  string
	Cells []historyCell
	// Streak is unset unless its last verdict is a failure.
	Streak *streak
}

// A historyCell has no job where the commit was not built for the target.
type historyCell struct {
	Build *kilnv1.Build
	Job   *kilnv1.Job
}

func serveHistory(v *visit) error {
	const maxPages, maxBuilds, maxColumns = 5, 200, 40
	of := branch{v.text("recipe"), v.text("branch"), v.text("guard")}
	if of.Recipe == "" || of.Name == "" {
		return status.Error(codes.InvalidArgument, "a history is of one recipe and one branch; choose one under Branches")
	}
	filter := &kilnv1.ListBuildsRequest{RecipeName: of.Recipe, Branch: of.Name}
	if of.Guard != "" {
		filter.Owner = kilnv1.GuardOwner(of.Guard)
	}
	builds, more, err := recentBuilds(v, filter, maxPages, func(builds []*kilnv1.Build) bool { return len(builds) >= maxBuilds })
	if err != nil {
		return err
	}
	builds = slices.DeleteFunc(builds, func(b *kilnv1.Build) bool { return !isOfBranch(b) || branchOf(b) != of })
	ref := guardedRef(v, of)
	commits := commitsOf(builds, ref)
	hidden := max(0, len(commits)-maxColumns)
	body := historyPage{branch: of, Commits: commits[hidden:], Days: daysOf(v, commits[hidden:]), Plotted: v.text("job"),
		Broken: describe.BrokenJobs(ref), Troubles: describe.RefTroubles(ref), IsCut: more || hidden > 0}
	if of.Guard != "" && ref == nil {
		body.Troubles = []string{"the guard " + of.Guard + " no longer follows this branch"}
	}
	for _, name := range jobNames(body.Commits) {
		cells := each(commits, func(c *commit) historyCell { return c.cell(name) })
		target := targetHistory{Name: name, Cells: cells[hidden:]}
		if of.Guard == "" && cells[len(cells)-1].Job != nil {
			target.Streak = streakOf(v, cells)
		}
		body.Targets = append(body.Targets, target)
	}
	lastBuilds := each(body.Commits, (*commit).Last)
	body.Plots, body.Listed = plotsOf(lastBuilds, body.Plotted, v.now), rowsOf(v, lastBuilds, newBuildRow)
	slices.Reverse(body.Listed)
	return v.show(page{Template: "history", Title: fmt.Sprint(of.Name, ", ", of.Recipe), Section: "/branches", Refresh: seldom, Body: body})
}

func jobNames(commits []*commit) []string {
	var jobs []*kilnv1.Job
	for _, c := range commits {
		for _, b := range c.Builds {
			jobs = append(jobs, b.GetJobs()...)
		}
	}
	return distinct(jobs, (*kilnv1.Job).GetName)
}

func daysOf(v *visit, commits []*commit) (days []day) {
	for _, c := range commits {
		built := c.Builds[0].GetCreatedAt().AsTime().In(v.now.Location())
		if exact := built.Format("Monday, 2 January 2006"); len(days) == 0 || days[len(days)-1].Exact != exact {
			days = append(days, day{Label: built.Format("2"), Exact: exact})
		}
		last := &days[len(days)-1]
		last.Commits++
		if last.Commits > 1 || len(commits) <= 20 {
			last.Label = built.Format("Mon 2")
		}
	}
	return days
}
