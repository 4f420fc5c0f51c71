package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// serving runs a coordinator until stop is called, or the test ends.
func serving(t *testing.T, dir string) (s *Server, stop func()) {
	t.Helper()
	s, err := Open(t.Context(), Config{DataDir: dir, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); must(t, <-served) })
	t.Cleanup(stop)
	return s, stop
}

func visit(t *testing.T, s *Server, method, target string, cookie *http.Cookie, form url.Values, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	if cookie != nil {
		request.AddCookie(cookie)
	}
	reply := httptest.NewRecorder()
	s.routes().ServeHTTP(reply, request)
	return reply
}

// signIn makes a token that is named after its role, and returns the reply to its holder's sign-in.
func signIn(t *testing.T, s *Server, role kilnv1.Role, next string) *httptest.ResponseRecorder {
	t.Helper()
	_, text, err := s.tokens.Create(&kilnv1.CreateTokenRequest{Name: "é-" + role.Word(), Role: role, Lifetime: durationpb.New(time.Hour)})
	must(t, err)
	return visit(t, s, http.MethodPost, "/signin", nil, url.Values{"token": {text}, "next": {next}})
}

func cookieOf(t *testing.T, reply *httptest.ResponseRecorder) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(reply.Header().Get("Set-Cookie"))
	must(t, err)
	return cookie
}

func TestTheDashboardHasTheRolesOfTheAPI(t *testing.T) {
	s, _ := serving(t, t.TempDir())
	viewer, developer := cookieOf(t, signIn(t, s, kilnv1.Role_ROLE_VIEWER, "")), cookieOf(t, signIn(t, s, kilnv1.Role_ROLE_DEVELOPER, ""))
	admin := cookieOf(t, signIn(t, s, kilnv1.Role_ROLE_ADMIN, ""))
	for _, c := range []struct {
		cookie  *http.Cookie
		request string
		headers []string
		want    int
	}{
		{nil, "GET /", nil, 401},
		{nil, "GET /builds/1/log.txt", nil, 401},
		{nil, "GET /release-key.pem", nil, 401},
		{viewer, "GET /", nil, 200},
		{viewer, "GET /builds/x/log?attempt=-1", nil, 404},
		{viewer, "GET /nodes/%ff", nil, 404},
		{viewer, "GET /reservations?days=99999999999", nil, 200},
		{viewer, "POST /builds/1/cancel", nil, 403},
		{viewer, "POST /reservations", nil, 403},
		{developer, "POST /builds/1/cancel", nil, 404},
		{developer, "POST /nodes/a/drain", nil, 403},
		{admin, "POST /nodes/a/drain", nil, 404},
		{admin, "POST /nodes/a/drain", []string{"Sec-Fetch-Site: cross-site"}, 403},
		{admin, "POST /nodes/a/drain", []string{"Sec-Fetch-Site: same-site"}, 403},
		{admin, "POST /nodes/a/drain", []string{"Origin: http://example.com:8080"}, 403},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		reply := visit(t, s, method, target, c.cookie, url.Values{"hours": {"1"}}, c.headers...)
		if policy := reply.Header().Get("Content-Security-Policy"); reply.Code != c.want || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s %v: got %d with the policy %q, want %d", c.request, c.headers, reply.Code, policy, c.want)
		}
	}
	if reply := signIn(t, s, kilnv1.Role_ROLE_AGENT, ""); reply.Code != http.StatusUnauthorized || reply.Header().Get("Set-Cookie") != "" {
		t.Errorf("an agent's token got %d, %v", reply.Code, reply.Header())
	}
}

func TestASessionOutlivesARestartButNotItsToken(t *testing.T) {
	dir := t.TempDir()
	s, stop := serving(t, dir)
	cookie := cookieOf(t, signIn(t, s, kilnv1.Role_ROLE_VIEWER, ""))
	stop()
	s, _ = serving(t, dir)
	expect := func(what string, cookie *http.Cookie, want int) {
		if got := visit(t, s, http.MethodGet, "/queue", cookie, nil).Code; got != want {
			t.Errorf("%s: got %d, want %d", what, got, want)
		}
	}
	expect("after a restart", cookie, http.StatusOK)
	longer, err := http.ParseSetCookie(cookie.Name + "=9" + cookie.Value)
	must(t, err)
	expect("with a later end", longer, http.StatusUnauthorized)
	if _, err := s.tokens.Authenticate(cookie.Value); err == nil || !cookie.HttpOnly {
		t.Error("the session is a token, or a script can read it")
	}
	must(t, s.tokens.Revoke("é-viewer"))
	signIn(t, s, kilnv1.Role_ROLE_VIEWER, "")
	expect("with a new token of the same name", cookie, http.StatusUnauthorized)
}

func TestASignInLeadsOnlyToTheDashboard(t *testing.T) {
	s, _ := serving(t, t.TempDir())
	for next, want := range map[string]string{
		"/builds/7/log?job=a%20b": "/builds/7/log?job=a%20b", "//example.com": "/", `/\example.com`: "/", "https://example.com": "/", "/\t/example.com": "/",
		`/a/../\example.com`: "/", "/a/..//example.com": "/example.com",
	} {
		if got := signIn(t, s, kilnv1.Role_ROLE_VIEWER, next).Header().Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
		must(t, s.tokens.Revoke("é-viewer"))
	}
}
