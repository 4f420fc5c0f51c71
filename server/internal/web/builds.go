package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type buildsPage struct {
	Filter buildFilter
	States []string
	// Recipes, Branches and Owners are suggestions for the filter.
	Recipes, Branches, Owners []string
	Causes                    []*kilnv1.Finding
	Rows                      []buildRow
	Older                     string
}

type buildFilter struct{ State, Recipe, Branch, Owner, Cause string }

func (f buildFilter) IsSet() bool { return f != buildFilter{} }

type buildRow struct {
	*kilnv1.Build
	Recipe string
	// Cause is the first thing that the build's owner would want to know.
	Cause   string
	Took    time.Duration
	Started moment
}

func serveBuilds(v *visit) error {
	const pageSize = 50
	f := buildFilter{v.text("state"), v.text("recipe"), v.text("branch"), v.text("owner"), v.text("cause")}
	listed, err := v.api.ListBuilds(v.ctx, &kilnv1.ListBuildsRequest{PageSize: pageSize, BeforeId: uint64(v.number("before")),
		State: kilnv1.State(kilnv1.State_value["STATE_"+strings.ToUpper(f.State)]), RecipeName: f.Recipe, Branch: f.Branch, Owner: f.Owner, Fingerprint: f.Cause})
	if err != nil {
		return err
	}
	builds := listed.GetBuilds()
	body := buildsPage{Filter: f, States: []string{"queued", "running", "passed", "failed", "errored", "cancelled"}, Rows: rowsOf(v, builds, newBuildRow),
		Recipes: distinct(builds, (*kilnv1.Build).GetRecipeName), Branches: distinct(builds, (*kilnv1.Build).GetBranch), Owners: distinct(builds, (*kilnv1.Build).GetOwner)}
	for _, f := range groupFailures(v, builds) {
		body.Causes = append(body.Causes, f.Finding)
	}
	if before := listed.GetNextBeforeId(); before != 0 {
		body.Older = v.urlWith("before", fmt.Sprint(before))
	}
	return v.show(page{Template: "builds", Title: "Builds", Section: "/", Refresh: often, Body: body})
}

func newBuildRow(v *visit, b *kilnv1.Build) buildRow {
	row := buildRow{Build: b, Recipe: describe.Recipe(b), Took: describe.BuildTime(b, v.now), Started: v.ago(b.GetCreatedAt())}
	if causes := describe.RootCauses(b); len(causes) > 0 {
		row.Cause = causes[0].Finding.GetSummary()
	} else if i := slices.IndexFunc(b.GetJobs(), func(j *kilnv1.Job) bool { return j.GetState() == b.GetState() }); i >= 0 {
		row.Cause = b.GetJobs()[i].GetReason()
	}
	return row
}

// recentBuilds pages down from the newest build until enough returns true, or until it has made maxCalls calls.
func recentBuilds(v *visit, filter *kilnv1.ListBuildsRequest, maxCalls int, enough func([]*kilnv1.Build) bool) (builds []*kilnv1.Build, more bool, err error) {
	for range maxCalls {
		listed, err := v.api.ListBuilds(v.ctx, filter)
		builds, filter.BeforeId = append(builds, listed.GetBuilds()...), listed.GetNextBeforeId()
		if err != nil || filter.GetBeforeId() == 0 || len(builds) > 0 && enough(builds) {
			return builds, filter.GetBeforeId() != 0, err
		}
	}
	return builds, true, nil
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// distinct returns the values that are not empty, in order.
func distinct[T any](list []T, value func(T) string) []string {
	seen := map[string]bool{}
	for _, item := range list {
		seen[value(item)] = true
	}
	delete(seen, "")
	return slices.Sorted(maps.Keys(seen))
}
