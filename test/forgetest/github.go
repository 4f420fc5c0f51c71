package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

func (s *Server) serveGitHub(mux *http.ServeMux) {
	mux.HandleFunc("/api/v3/repos/"+FormerProject+"/", func(w http.ResponseWriter, r *http.Request) {
		code := http.StatusTemporaryRedirect
		if r.Method == http.MethodGet {
			code = http.StatusMovedPermanently
		}
		http.Redirect(w, r, strings.Replace(r.RequestURI, FormerProject, Project, 1), code) //nolint:gosec // It stays on this server.
	})
	for route, serve := range map[string]http.HandlerFunc{"POST /api/v3/repos/%s/statuses/{sha}": s.gitHubStatus, "GET /api/v3/repos/%s/pulls": s.gitHubPulls} {
		mux.HandleFunc(fmt.Sprintf(route, Project), func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+Token {
				refuse(w, http.StatusUnauthorized, "Bad credentials")
			} else {
				serve(w, r)
			}
		})
	}
}

func (s *Server) gitHubStatus(w http.ResponseWriter, r *http.Request) {
	var status struct {
		State       string `json:"state"`
		Context     string `json:"context"`
		Description string `json:"description"`
		URL         string `json:"target_url"`
	}
	if json.NewDecoder(r.Body).Decode(&status) != nil || !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) ||
		utf8.RuneCountInString(status.Description) > 140 || strings.ContainsFunc(status.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 }) {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	s.events = append(s.events, fmt.Sprintf("github %s %s %s <%s> %s", r.PathValue("sha"), status.Context, status.State, status.URL, status.Description))
	answer(w, http.StatusCreated, status)
}

func (s *Server) gitHubPulls(w http.ResponseWriter, r *http.Request) {
	type end struct {
		Ref string `json:"ref"`
		SHA string `json:"sha,omitempty"`
	}
	type pull struct {
		Number int `json:"number"`
		Base   end `json:"base"`
		Head   end `json:"head"`
	}
	pulls, next := s.page(r)
	listed := []pull{}
	for _, p := range pulls {
		listed = append(listed, pull{p.Number, end{Ref: p.Base}, end{"main", p.Commit}})
	}
	if next != 0 {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?page=%d>; rel="next"`, s.URL, r.URL.Path, next))
	}
	answer(w, http.StatusOK, listed)
}
