package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// setMergeStatus puts a status where a merge request shows it. That is its own pipeline if it has one, and else the branch
// in the project that it comes from. A token often has no rights in a fork, and then a comment takes the place of the status.
func (g gitLab) setMergeStatus(ctx context.Context, status *kilnv1.CommitStatus) error {
	merge, response, err := g.api.MergeRequests.GetMergeRequest(g.project, status.GetPull(), nil, gitlab.WithContext(ctx))
	if err != nil {
		return g.classifyError(response, err)
	}
	to := statusPlace{project: fmt.Sprint(merge.SourceProjectID), ref: merge.SourceBranch}
	pipeline := merge.HeadPipeline
	if pipeline != nil && pipeline.SHA == status.GetCommit() {
		to = statusPlace{fmt.Sprint(pipeline.ProjectID), pipeline.Ref, &pipeline.ID}
	}
	response, err = g.post(ctx, to, status)
	isForbidden := response != nil && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusNotFound)
	// A pipeline for the merged result is of another commit, and is shown in the place of all others.
	isOutranked := err == nil && pipeline != nil && strings.HasSuffix(pipeline.Ref, "/merge")
	if isForbidden && merge.SourceProjectID != merge.TargetProjectID || isOutranked {
		return g.comment(ctx, status)
	}
	return g.classifyError(response, err)
}

// comment keeps one comment for each commit, with a line for each status.
func (g gitLab) comment(ctx context.Context, status *kilnv1.CommitStatus) error {
	heading := fmt.Sprintf("kiln, for %s:\n", status.GetCommit())
	earlier, response, err := g.findComment(ctx, status.GetPull(), heading)
	if err != nil {
		return g.classifyError(response, err)
	}
	start := "- " + asCode(status.GetName()) + " "
	line := fmt.Sprintf("%s**%s** %s %s", start, status.GetState().Word(), asCode(status.GetDescription()), status.GetUrl())
	lines := slices.DeleteFunc(strings.Split(strings.TrimPrefix(earlier.Body, heading), "\n"), func(other string) bool {
		return other == "" || strings.HasPrefix(other, start)
	})
	body := heading + strings.Join(slices.Sorted(slices.Values(append(lines, line))), "\n")
	if earlier.ID == 0 {
		_, response, err = g.api.Notes.CreateMergeRequestNote(g.project, status.GetPull(), &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	} else {
		_, response, err = g.api.Notes.UpdateMergeRequestNote(g.project, status.GetPull(), earlier.ID, &gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	}
	return g.classifyError(response, err)
}

// findComment looks among the newest comments for one that this token wrote. It returns an empty comment if there is none.
func (g gitLab) findComment(ctx context.Context, merge int64, heading string) (*gitlab.Note, *gitlab.Response, error) {
	self, response, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return nil, response, err
	}
	notes, response, err := g.api.Notes.ListMergeRequestNotes(g.project, merge,
		&gitlab.ListMergeRequestNotesOptions{ListOptions: gitlab.ListOptions{PerPage: pageSize}}, gitlab.WithContext(ctx))
	if i := slices.IndexFunc(notes, func(n *gitlab.Note) bool { return n.Author.ID == self.ID && strings.HasPrefix(n.Body, heading) }); i >= 0 {
		return notes[i], response, nil
	}
	return &gitlab.Note{}, response, err
}

// asCode keeps a build's text from being read as Markdown, a mention or a quick action.
func asCode(text string) string {
	return "`" + strings.ReplaceAll(oneLine(text, gitLabLongest), "`", "'") + "`"
}
