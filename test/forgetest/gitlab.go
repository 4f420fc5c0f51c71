package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"
)

// The numbers by which GitLab knows the project, its fork, and the token's user.
const projectID, forkID, userID = 1, 2, 3

func (s *Server) serveGitLab(mux *http.ServeMux) {
	for route, serve := range map[string]http.HandlerFunc{
		"POST /api/v4/projects/{id}/statuses/{sha}": s.gitLabStatus, "GET /api/v4/projects/{id}/merge_requests": s.gitLabPulls,
		"GET /api/v4/projects/{id}/merge_requests/{iid}": s.gitLabPull, "GET /api/v4/user": gitLabUser,
		"/api/v4/projects/{id}/merge_requests/{iid}/notes": s.gitLabNotes, "PUT /api/v4/projects/{id}/merge_requests/{iid}/notes/1": s.gitLabNotes,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Private-Token") != Token:
				refuse(w, http.StatusUnauthorized, "401 Unauthorized")
			case r.PathValue("id") == fmt.Sprint(forkID) && !slices.ContainsFunc(s.pulls, func(p Pull) bool { return p.OpenFork }):
				refuse(w, http.StatusForbidden, "403 Forbidden")
			case !slices.Contains([]string{"", Project, fmt.Sprint(projectID), fmt.Sprint(forkID)}, r.PathValue("id")):
				refuse(w, http.StatusNotFound, "404 Project Not Found")
			default:
				serve(w, r)
			}
		})
	}
}

func (s *Server) gitLabStatus(w http.ResponseWriter, r *http.Request) {
	var status struct {
		State, Name, Ref, Description string
		URL                           string `json:"target_url"`
		Pipeline                      int    `json:"pipeline_id"`
	}
	err := json.NewDecoder(r.Body).Decode(&status)
	if status.Pipeline != 0 {
		status.Ref = fmt.Sprint("pipeline-", status.Pipeline)
	} else if r.PathValue("id") == fmt.Sprint(forkID) {
		status.Ref = "fork:" + status.Ref
	}
	key := r.PathValue("sha") + status.Ref + status.Name
	switch was := s.states[key]; {
	case err != nil || !slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, status.State):
		refuse(w, http.StatusBadRequest, "state does not have a valid value")
	case max(utf8.RuneCountInString(status.Description), len(status.URL), len(status.Ref)) > 255:
		refuse(w, http.StatusBadRequest, "is too long (maximum is 255 characters)")
	case status.State == "pending" && was == "pending", was == "running" && slices.Contains([]string{"pending", "running", "skipped"}, status.State):
		refuse(w, http.StatusBadRequest, "Cannot transition status from :"+was)
	default:
		s.states[key] = status.State
		s.events = append(s.events, fmt.Sprintf("gitlab %s %s %s %s <%s> %s", r.PathValue("sha"), status.Ref, status.Name, status.State, status.URL, status.Description))
		answer(w, http.StatusCreated, map[string]string{"status": status.State})
	}
}

type mergeRequest struct {
	IID           int       `json:"iid"`
	SHA           string    `json:"sha"`
	SourceBranch  string    `json:"source_branch"`
	TargetBranch  string    `json:"target_branch"`
	SourceProject int       `json:"source_project_id"`
	TargetProject int       `json:"target_project_id"`
	HeadPipeline  *pipeline `json:"head_pipeline,omitempty"`
}

type pipeline struct {
	ID      int    `json:"id"`
	Project int    `json:"project_id"`
	SHA     string `json:"sha"`
	Ref     string `json:"ref"`
}

func (p Pull) mergeRequest() mergeRequest {
	return mergeRequest{p.Number, p.Commit, "main", p.Base, forkID, projectID, nil}
}

func (s *Server) gitLabPull(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(s.pulls, func(p Pull) bool { return fmt.Sprint(p.Number) == r.PathValue("iid") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "404 Not found")
		return
	}
	p := s.pulls[i]
	merge := p.mergeRequest()
	if p.Pipeline != 0 {
		merge.HeadPipeline = &pipeline{p.Pipeline, projectID, p.Commit, fmt.Sprintf("refs/merge-requests/%d/head", p.Number)}
	}
	answer(w, http.StatusOK, merge)
}

type identified struct {
	ID int `json:"id"`
}

func gitLabUser(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, identified{userID}) }

func (s *Server) gitLabNotes(w http.ResponseWriter, r *http.Request) {
	type note struct {
		identified
		Body   string     `json:"body"`
		Author identified `json:"author"`
	}
	n := note{identified{1}, s.note, identified{userID}}
	switch {
	case r.Method == http.MethodGet:
		answer(w, http.StatusOK, []note{n}[:min(1, len(s.note))])
	case json.NewDecoder(r.Body).Decode(&n) != nil || n.Body == "":
		refuse(w, http.StatusBadRequest, "body is missing")
	default:
		s.note, s.events = n.Body, append(s.events, fmt.Sprintf("gitlab note %s %q", r.Method, n.Body))
		answer(w, http.StatusOK, n)
	}
}

func (s *Server) gitLabPulls(w http.ResponseWriter, r *http.Request) {
	pulls, next := s.page(r)
	listed := []mergeRequest{}
	for _, p := range pulls {
		listed = append(listed, p.mergeRequest())
	}
	if next != 0 {
		w.Header().Set("X-Next-Page", fmt.Sprint(next))
	}
	answer(w, http.StatusOK, listed)
}
