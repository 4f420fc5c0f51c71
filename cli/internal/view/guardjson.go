package view

import (
	"cmp"
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Guard is a guard in JSON.
type Guard struct {
	Name            string            `json:"name"`
	Repository      string            `json:"repository"`
	Recipe          string            `json:"recipe"`
	RecipeFile      string            `json:"recipe_file,omitempty"`
	Uses            map[string]string `json:"uses,omitempty"`
	Clean           bool              `json:"clean,omitempty"`
	Targets         []string          `json:"targets,omitempty"`
	Branches        []string          `json:"branches,omitempty"`
	Tags            []string          `json:"tags,omitempty"`
	PullRequests    bool              `json:"pull_requests"`
	PullNetwork     bool              `json:"pull_network,omitempty"`
	Test            bool              `json:"test,omitempty"`
	PollSeconds     float64           `json:"poll_seconds,omitempty"`
	Cron            string            `json:"cron,omitempty"`
	WebhookURL      string            `json:"webhook_url,omitempty"`
	Forge           Forge             `json:"forge,omitzero"`
	Notifies        bool              `json:"notifies"`
	Bisects         bool              `json:"bisects"`
	AddedBy         string            `json:"added_by"`
	CheckedAt       time.Time         `json:"checked_at,omitzero"`
	NextScheduledAt time.Time         `json:"next_scheduled_at,omitzero"`
	Undelivered     int32             `json:"undelivered"`
	Troubles        []string          `json:"troubles"`
	Notes           []string          `json:"notes,omitempty"`
	Refs            []GuardRef        `json:"refs"`
}

// Forge is where a guard's statuses go, in JSON.
type Forge struct {
	Kind    string `json:"kind"`
	URL     string `json:"url"`
	Project string `json:"project"`
}

// GuardRef is a branch, a tag or a pull request, in JSON. State is its newest build's.
type GuardRef struct {
	Kind        string      `json:"kind"`
	Name        string      `json:"name"`
	Commit      string      `json:"commit"`
	Due         bool        `json:"due"`
	Build       string      `json:"build,omitempty"`
	BuildCommit string      `json:"build_commit,omitempty"`
	State       string      `json:"state,omitempty"`
	Broken      []BrokenJob `json:"broken"`
}

// BrokenJob is one whose last verdict on a ref was a failure, in JSON.
type BrokenJob struct {
	Job          string `json:"job"`
	SinceBuild   string `json:"since_build"`
	Cause        string `json:"cause"`
	GoodCommit   string `json:"good_commit,omitempty"`
	Culprit      string `json:"culprit,omitempty"`
	CulpritGuard string `json:"culprit_guard,omitempty"`
	Blame        string `json:"blame,omitempty"`
}

// OfGuard converts a guard.
func OfGuard(s *kilnv1.GuardStatus) Guard {
	g := s.GetGuard()
	guard := Guard{Name: g.GetName(), Repository: g.GetRepository(), Recipe: g.GetRecipeName(), Targets: g.GetTargets(), Branches: g.GetBranches(), Tags: g.GetTags(),
		PullRequests: g.GetPullRequests(), PullNetwork: g.GetPullNetwork(), Test: g.GetTest(), PollSeconds: seconds(g.GetPoll().AsDuration()), Cron: g.GetCron(), WebhookURL: s.GetWebhookUrl(),
		Notifies: s.GetNotifies(), Bisects: !g.GetNoBisect(), AddedBy: g.GetAddedBy(), CheckedAt: timeOf(s.GetCheckedAt()), NextScheduledAt: timeOf(s.GetNextScheduledAt()),
		RecipeFile: recipeFileOf(g), Uses: g.GetUses(), Clean: g.GetClean(), Notes: s.GetNotes(),
		Undelivered: s.GetUndelivered(), Troubles: append([]string{}, s.GetTroubles()...), Refs: Each(s.GetRefs(), ofGuardRef)}
	if f := g.GetForge(); f != nil {
		guard.Forge = Forge{f.GetKind().Word(), f.GetApiUrl(), f.GetProject()}
	}
	return guard
}

func ofGuardRef(r *kilnv1.GuardRef) GuardRef {
	ref := GuardRef{Kind: r.GetKind().Word(), Name: r.GetName(), Commit: cmp.Or(r.GetCommit(), r.GetBuildCommit()), Due: r.GetDue() != "", Broken: brokenJobs(r)}
	if r.GetBuildId() != 0 {
		ref.Build, ref.BuildCommit, ref.State = ID(r.GetBuildId()), r.GetBuildCommit(), r.GetBuildState().Word()
	}
	return ref
}

func brokenJobs(r *kilnv1.GuardRef) []BrokenJob {
	broken := []BrokenJob{}
	for _, b := range describe.BrokenJobs(r) {
		broken = append(broken, BrokenJob{b.Name, ID(b.GetBrokeIn()), b.GetCause(), b.GetGoodCommit(), b.GetCulprit(), b.GetCulpritDetails().GetGuard(), b.GetBlame()})
	}
	return broken
}
