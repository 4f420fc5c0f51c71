package forge

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type gitHub struct {
	api                      *github.Client
	owner, repository, token string
}

func openGitHub(forge *kilnv1.Forge, token string) (Client, error) {
	api, err := github.NewClient(github.WithHTTPClient(httpClient()), github.WithAuthToken(token), github.WithURLs(new(forge.GetApiUrl()+"/"), nil))
	owner, repository, _ := strings.Cut(forge.GetProject(), "/")
	return gitHub{api, owner, repository, token}, err
}

// gitHubState has no word for a skipped job, which must not block a merge.
func gitHubState(state kilnv1.State) string {
	switch state {
	case kilnv1.State_STATE_QUEUED, kilnv1.State_STATE_RUNNING:
		return "pending"
	case kilnv1.State_STATE_PASSED, kilnv1.State_STATE_SKIPPED:
		return "success"
	case kilnv1.State_STATE_FAILED:
		return "failure"
	default:
		return "error"
	}
}

func (g gitHub) SetStatus(ctx context.Context, status *kilnv1.CommitStatus) error {
	const longestName, longestDescription = 255, 140
	_, response, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.repository, status.GetCommit(), github.RepoStatus{
		State: new(gitHubState(status.GetState())), Context: new(oneLine(status.GetName(), longestName)),
		Description: new(oneLine(status.GetDescription(), longestDescription)), TargetURL: optional(status.GetUrl())})
	return g.classifyError(response, err)
}

func (g gitHub) pulls(ctx context.Context, page int) (pulls []Pull, next int, _ error) {
	listed, response, err := g.api.PullRequests.List(ctx, g.owner, g.repository,
		&github.PullRequestListOptions{State: "open", ListOptions: github.ListOptions{Page: page, PerPage: pageSize}})
	if err != nil {
		return nil, 0, g.classifyError(response, err)
	}
	for _, p := range listed {
		pulls = append(pulls, Pull{Number: p.GetNumber(), Base: p.GetBase().GetRef(), Commit: p.GetHead().GetSHA()})
	}
	return pulls, response.NextPage, nil
}

func (g gitHub) classifyError(response *github.Response, err error) error {
	if err == nil {
		return nil
	} else if response == nil {
		return newCallError("GitHub", nil, err, g.token)
	}
	s := newCallError("GitHub", response.Response, err, g.token)
	// These two need no header: the library foresees the first, and the second may come with none.
	if spent, ok := errors.AsType[*github.RateLimitError](err); ok {
		s.pauseFor(time.Until(spent.Rate.Reset.Time))
	} else if hasty, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		s.pauseFor(cmp.Or(hasty.GetRetryAfter(), time.Minute))
	}
	return s
}
