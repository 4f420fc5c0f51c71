// Package forgetest stands in for GitHub, GitLab and a Slack webhook in tests. It refuses what their documentation says that they refuse.
package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// These are the names and credentials that the server accepts.
const (
	Token   = "forge-token-5ecret" //nolint:gosec // It opens only this server.
	Project = "hpc/ring"
	// FormerProject is its name from before it was renamed, on GitHub.
	FormerProject = "hpc/old-ring"
	// NotifyPath is the webhook's.
	NotifyPath = "/services/notify-5ecret"
)

// Pull is an open pull request from a fork's main.
type Pull struct {
	Number       int
	Base, Commit string
	// These are for GitLab. Pipeline is the id of its own, if it has one, and OpenFork gives the token rights in the fork.
	Pipeline int
	OpenFork bool
}

// Server listens on loopback. It has GitHub's API at /api/v3, and GitLab's at /api/v4.
type Server struct {
	*httptest.Server

	mu     sync.Mutex
	events []string
	pulls  []Pull
	// states has the last of each of GitLab's statuses.
	states map[string]string
	// note is the one comment on GitLab.
	note   string
	outage http.HandlerFunc
}

// Start returns a server that the caller must close.
func Start() *Server {
	s, mux := &Server{states: map[string]string{}}, http.NewServeMux()
	s.serveGitHub(mux)
	s.serveGitLab(mux)
	mux.HandleFunc("POST "+NotifyPath, s.notify)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.outage != nil {
			s.outage(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	return s
}

// Events returns a line for each status and each notification that was accepted.
func (s *Server) Events() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// SetPulls replaces the open pull requests.
func (s *Server) SetPulls(pulls ...Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls = pulls
}

// Fail answers every call with a code, and with headers as pairs of name and value. Code 0 ends that.
func (s *Server) Fail(code int, headers ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = nil
	if code != 0 {
		s.outage = func(w http.ResponseWriter, _ *http.Request) {
			for pair := range slices.Chunk(headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			refuse(w, code, http.StatusText(code))
		}
	}
}

func (s *Server) notify(w http.ResponseWriter, r *http.Request) {
	var n struct{ Text, Event, Culprit string }
	if json.NewDecoder(r.Body).Decode(&n) != nil || n.Text == "" || r.Header.Get("Content-Type") != "application/json" {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	s.events = append(s.events, fmt.Sprintf("notify %s culprit=%s %q", n.Event, n.Culprit, n.Text))
	fmt.Fprint(w, "ok")
}

// page returns the pull requests that a call asks for, and the number of the next page or 0.
func (s *Server) page(r *http.Request) (pulls []Pull, next int) {
	number, size := 1, 20
	_, _ = fmt.Sscan(r.FormValue("page"), &number) // Both are optional.
	_, _ = fmt.Sscan(r.FormValue("per_page"), &size)
	size = min(size, 100)
	if number*size < len(s.pulls) {
		next = number + 1
	}
	return s.pulls[min(len(s.pulls), (number-1)*size):min(len(s.pulls), number*size)], next
}

func answer[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, code int, message string) {
	answer(w, code, map[string]string{"message": message})
}
