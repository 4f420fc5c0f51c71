package images

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

func answering(code int) interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(code)
		return true
	}
}

func TestARegistryThatIsNotAllowedIsNeverContacted(t *testing.T) {
	allowed, other := newRegistry(t), newRegistry(t)
	s, reference := newSite(t, allowed), other.push("1", "layer")
	_, resolveErr := s.Resolve(t.Context(), reference)
	p := s.Pull(&kilnv1.ImageName{Reference: reference, Digest: "sha256:" + digestOf("").String()}, "x86_64")
	for _, err := range []error{resolveErr, Await(t.Context(), []*Pull{p}, false)} {
		if !isRefusal(err, refusal.Invalid, "--registry "+other.host) || other.contacts() > 0 {
			t.Errorf("got %v, after %d contacts", err, other.contacts())
		}
	}
}

func TestWhichReferencesAreAllowed(t *testing.T) {
	r := must(NewRegistries([]string{"https://Lab.example/", "http://plain.example:5000"}))
	for reference, want := range map[string]string{
		"debian": "https", "docker.io/library/debian": "https", "nvcr.io/nvidia/cuda": "https", "lab.example/base": "https", "plain.example:5000/base": "http",
		"lab.example:5000/base": "refused", "plain.example/base": "refused", "quay.io.example/base": "refused", "no reference": "refused",
	} {
		got := "refused"
		if parsed, err := r.parse(reference); err == nil {
			got = parsed.Context().Scheme()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", reference, got, want)
		}
	}
	for _, text := range []string{"", "lab.example/path", "ftp://lab.example"} {
		if _, err := NewRegistries([]string{text}); err == nil || !strings.Contains(err.Error(), "write HOST or HOST:PORT") {
			t.Errorf("the registry %q: got %v", text, err)
		}
	}
}

// noNetwork answers every request itself.
type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestPlainHTTPNeedsTheAdminsWord(t *testing.T) {
	r := must(NewRegistries([]string{"lab.example", "http://plain.example"}))
	r.base = noNetwork{}
	for url, isAllowed := range map[string]bool{"https://lab.example/": true, "http://plain.example/": true, "http://localhost/": true, "http://lab.example/": false} {
		response, err := r.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		if err == nil {
			_ = response.Body.Close()
		}
		if (err == nil) != isAllowed {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestOnlyAShortRateLimitIsWaitedOut(t *testing.T) {
	for _, c := range []struct {
		retryAfter            string
		refusals, wantedTries int32
	}{{"0", 2, 3}, {"0", 100, 5}, {"3600", 100, 1}} {
		r := newRegistry(t)
		s, reference := newSite(t, r), r.push("1", "layer")
		var tries atomic.Int32
		r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
			if !isFor(request, "layer") || tries.Add(1) > c.refusals {
				return false
			}
			w.Header().Set("Retry-After", c.retryAfter)
			return answering(http.StatusTooManyRequests)(w, request)
		})
		_, err := s.get(reference, "x86_64")
		if passes := c.wantedTries > c.refusals; tries.Load() != c.wantedTries || passes && err != nil || !passes && !isRefusal(err, refusal.Unfit, "limits how often") {
			t.Errorf("%+v: got %v, after %d tries", c, err, tries.Load())
		}
	}
}

// password is a keychain with one login.
type password string

func (p password) Resolve(authn.Resource) (authn.Authenticator, error) {
	return &authn.Basic{Username: "kiln", Password: string(p)}, nil
}

func TestARefusedLoginCanBeMendedWithoutARestart(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "layer")
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if _, given, _ := request.BasicAuth(); given == "right" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		return answering(http.StatusUnauthorized)(w, request)
	})
	for _, keychain := range []authn.Keychain{authn.NewMultiKeychain(), password("wrong")} {
		s.Registries.keychain = keychain
		if _, err := s.get(reference, "x86_64"); !isRefusal(err, refusal.Invalid, "docker login "+r.host) {
			t.Errorf("with %v: got %v", keychain, err)
		}
	}
	s.Registries.keychain = password("right")
	if _, err := s.get(reference, "x86_64"); err != nil {
		t.Error(err)
	}
}
