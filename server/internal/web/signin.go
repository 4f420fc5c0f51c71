package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/kiln/kiln/server/internal/auth"
)

type signInPage struct{ Problem, Next, Command string }

func (v *visit) cookieName() string { return "kiln-" + v.Sessions.Farm() }

func (v *visit) session() string { return v.cookie(v.cookieName()) }

func signInByLink(v *visit) error {
	if v.text("code") == "" || v.r.Method == http.MethodHead {
		return askToSignIn(v, http.StatusOK, "")
	}
	session, err := v.Sessions.Redeem(v.text("code"))
	if _, signedOut := v.Sessions.Authenticate(v.session()); err != nil && signedOut == nil {
		return v.redirectUnless(nextPage(v), nil) // The link was opened twice.
	}
	return signIn(v, session, err)
}

func signInByToken(v *visit) error {
	session, err := v.Sessions.OfToken(strings.TrimSpace(v.r.PostFormValue("token")))
	return signIn(v, session, err)
}

func signIn(v *visit, session string, err error) error {
	if err == nil {
		setSession(v, session, int(auth.SessionLife.Seconds()))
	}
	return v.redirectUnless(nextPage(v), err)
}

func signOut(v *visit) error {
	setSession(v, "", -1)
	return v.redirectUnless("/signin", nil)
}

func setSession(v *visit, session string, seconds int) {
	public, _ := url.Parse(v.PublicURL) // The coordinator has checked it.
	// Lax, so that the link in a commit status finds the browser signed in.
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(), Value: session, Path: "/", MaxAge: seconds, HttpOnly: true, //nolint:gosec // Loopback has no TLS.
		SameSite: http.SameSiteLaxMode, Secure: v.r.TLS != nil || public.Scheme == "https" && public.Host == v.r.Host})
}

var (
	// ownPage refuses what a browser would read as another site, like //host or /\host.
	ownPage   = regexp.MustCompile(`^/[a-z?][!-\[\]-~]*$`)
	buildPage = regexp.MustCompile(`^/builds/(\d+)`)
)

// nextPage is where the visitor wants to be, once signed in.
func nextPage(v *visit) string {
	next := v.text("next")
	if v.r.URL.Path != "/signin" && v.r.Method == http.MethodGet {
		next = v.r.URL.RequestURI()
	}
	if !ownPage.MatchString(next) {
		return "/"
	}
	return next
}

func askToSignIn(v *visit, code int, problem string) error {
	body := signInPage{Next: nextPage(v), Command: "kiln open"}
	if v.r.URL.Path == "/signin" || v.session() != "" {
		body.Problem = problem
	}
	if id := buildPage.FindStringSubmatch(body.Next); id != nil {
		body.Command += " " + id[1]
	}
	v.caller = nil
	return v.show(page{Template: "signin", Title: "Sign in", Status: code, Body: body})
}
