package forge

import (
	"context"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type gitLab struct {
	api            *gitlab.Client
	project, token string
}

func openGitLab(forge *kilnv1.Forge, token string) (Client, error) {
	api, err := gitlab.NewClient(token, gitlab.WithBaseURL(forge.GetApiUrl()), gitlab.WithHTTPClient(httpClient()), gitlab.WithoutRetries())
	return gitLab{api, forge.GetProject(), token}, err
}

func gitLabState(state kilnv1.State) gitlab.BuildStateValue {
	switch state {
	case kilnv1.State_STATE_QUEUED:
		return gitlab.Pending
	case kilnv1.State_STATE_RUNNING:
		return gitlab.Running
	case kilnv1.State_STATE_PASSED:
		return gitlab.Success
	case kilnv1.State_STATE_SKIPPED:
		return gitlab.Skipped
	case kilnv1.State_STATE_CANCELLED:
		return gitlab.Canceled
	default:
		return gitlab.Failed
	}
}

// gitLabLongest bounds each text of a status.
const gitLabLongest = 255

func (g gitLab) SetStatus(ctx context.Context, status *kilnv1.CommitStatus) error {
	if status.GetPull() != 0 {
		return g.setMergeStatus(ctx, status)
	}
	return g.classifyError(g.post(ctx, statusPlace{project: g.project, ref: status.GetRef()}, status))
}

// statusPlace is where GitLab files a status. With no pipeline, it chooses or makes one.
type statusPlace struct {
	project, ref string
	pipeline     *int64
}

func (g gitLab) post(ctx context.Context, to statusPlace, status *kilnv1.CommitStatus) (*gitlab.Response, error) {
	options := &gitlab.SetCommitStatusOptions{State: gitLabState(status.GetState()), Name: new(oneLine(status.GetName(), gitLabLongest)),
		Description: new(oneLine(status.GetDescription(), gitLabLongest)), PipelineID: to.pipeline}
	if len(to.ref) <= gitLabLongest {
		options.Ref = optional(to.ref)
	}
	if len(status.GetUrl()) <= gitLabLongest {
		options.TargetURL = optional(status.GetUrl())
	}
	_, response, err := g.api.Commits.SetCommitStatus(to.project, status.GetCommit(), options, gitlab.WithContext(ctx))
	switch isOutOfOrder := err != nil && strings.Contains(err.Error(), "Cannot transition status"); {
	case isOutOfOrder && !status.GetState().Ended(): // GitLab refuses to say pending or running twice, or to go back from running to pending.
		return response, nil
	case isOutOfOrder && options.State == gitlab.Skipped: // Nor can what is running be skipped.
		options.State = gitlab.Canceled
		_, response, err = g.api.Commits.SetCommitStatus(to.project, status.GetCommit(), options, gitlab.WithContext(ctx))
	}
	return response, err
}

func (g gitLab) pulls(ctx context.Context, page int) (pulls []Pull, next int, _ error) {
	listed, response, err := g.api.MergeRequests.ListProjectMergeRequests(g.project,
		&gitlab.ListProjectMergeRequestsOptions{State: new("opened"), ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, g.classifyError(response, err)
	}
	for _, m := range listed {
		pulls = append(pulls, Pull{Number: int(m.IID), Base: m.TargetBranch, Commit: m.SHA})
	}
	return pulls, int(response.NextPage), nil
}

func (g gitLab) classifyError(response *gitlab.Response, err error) error {
	if err == nil {
		return nil
	}
	var answer *http.Response
	if response != nil {
		answer = response.Response
	}
	return newCallError("GitLab", answer, err, g.token)
}
