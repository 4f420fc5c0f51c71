package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type failuresPage struct {
	Days   int
	Recipe string
	// Periods are the days that one can choose.
	Periods  []int
	Recipes  []string
	Failures []*failure
	// Examined is set if the period has more builds than that.
	Examined int
}

// A failure is one root cause, with the builds that had it, the newest first.
type failure struct {
	findingCard
	Builds      []*kilnv1.Build
	First, Last moment
	jobs        []*kilnv1.Job
}

func serveFailures(v *visit) error {
	const maxPages = 5
	body := failuresPage{Days: min(cmp.Or(v.number("days"), 7), 3650), Recipe: v.text("recipe"), Periods: []int{1, 7, 30, 90}}
	isOld := func(b *kilnv1.Build) bool { return b.GetCreatedAt().AsTime().Before(v.now.AddDate(0, 0, -body.Days)) }
	builds, more, err := recentBuilds(v, &kilnv1.ListBuildsRequest{State: kilnv1.State_STATE_FAILED, RecipeName: body.Recipe}, maxPages,
		func(builds []*kilnv1.Build) bool { return isOld(builds[len(builds)-1]) })
	if err != nil {
		return err
	}
	if more && !slices.ContainsFunc(builds, isOld) {
		body.Examined = len(builds)
	}
	builds = slices.DeleteFunc(builds, func(b *kilnv1.Build) bool { return isOld(b) || b.GetOrigin() == kilnv1.OriginBisect })
	body.Recipes, body.Failures = distinct(builds, (*kilnv1.Build).GetRecipeName), groupFailures(v, builds)
	return v.show(page{Template: "failures", Title: "Failures", Section: "/failures", Refresh: seldom, Body: body})
}

// groupFailures makes a failure of each root cause, the most frequent first. A build counts for each error that it has, as in the filter of Builds.
func groupFailures(v *visit, builds []*kilnv1.Build) (failures []*failure) {
	byFingerprint := map[string]*failure{}
	for _, b := range builds {
		for _, g := range describe.RootCauses(b) {
			if byFingerprint[g.Finding.GetFingerprint()] == nil {
				f := &failure{findingCard: cardOf(b, g)}
				byFingerprint[g.Finding.GetFingerprint()], failures = f, append(failures, f)
			}
		}
	}
	for _, b := range builds {
		for _, g := range describe.Groups(b) {
			if f := byFingerprint[g.Finding.GetFingerprint()]; f != nil && !slices.Contains(f.Builds[max(0, len(f.Builds)-1):], b) {
				f.Builds, f.jobs, f.First = append(f.Builds, b), append(f.jobs, g.Jobs...), v.ago(b.GetCreatedAt())
				f.Last = cmp.Or(f.Last, f.First)
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b *failure) int { return cmp.Compare(len(b.Builds), len(a.Builds)) })
	return failures
}

const fewNames = 4

// Recipes lists the recipes that have had the failure.
func (f *failure) Recipes() string {
	return prose.FirstFew(distinct(f.Builds, (*kilnv1.Build).GetRecipeName), fewNames, ", ")
}

// Owners lists the users who have had the failure.
func (f *failure) Owners() string {
	return prose.FirstFew(distinct(f.Builds, (*kilnv1.Build).GetOwner), fewNames, ", ")
}

// Jobs lists the jobs that have had the failure.
func (f *failure) Jobs() string {
	return prose.FirstFew(distinct(f.jobs, (*kilnv1.Job).GetName), fewNames, ", ")
}

// Newest returns the last few builds.
func (f *failure) Newest() []*kilnv1.Build { return f.Builds[:min(len(f.Builds), 12)] }

// Unlisted counts the builds that Newest leaves out.
func (f *failure) Unlisted() int { return len(f.Builds) - len(f.Newest()) }

// sightings counts a recipe's builds with a failure as they are now. Finding.times_seen stays as it was when the job ended.
func sightings(v *visit, recipe, fingerprint string) link {
	listed, _ := v.api.ListBuilds(v.ctx, &kilnv1.ListBuildsRequest{State: kilnv1.State_STATE_FAILED, RecipeName: recipe, Fingerprint: fingerprint}) // The page can do without.
	count, over := len(listed.GetBuilds()), ""
	if count < 2 {
		return link{}
	} else if listed.GetNextBeforeId() != 0 {
		over = "over "
	}
	return link{fmt.Sprintf("seen in %s%d builds of %s", over, count, recipe), "/?" + url.Values{"state": {"failed"}, "recipe": {recipe}, "cause": {fingerprint}}.Encode()}
}
