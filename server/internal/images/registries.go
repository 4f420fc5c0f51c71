package images

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/server/internal/refusal"
)

// wellKnown are the public registries that every coordinator may contact.
var wellKnown = []string{
	name.DefaultRegistry, "quay.io", "ghcr.io", "nvcr.io", "gcr.io", "public.ecr.aws", "mcr.microsoft.com", "registry.gitlab.com",
	"registry.access.redhat.com", "registry.redhat.io", "registry.fedoraproject.org", "registry.opensuse.org", "registry.suse.com",
	"container-registry.oracle.com",
}

// Registries are those that the coordinator may contact. Logins come from its Docker configuration.
type Registries struct {
	allowed []string
	// withoutTLS are those that the admin has named with http://.
	withoutTLS []string
	keychain   authn.Keychain
	base       http.RoundTripper
}

// NewRegistries allows the well-known registries, and those that are given as HOST[:PORT] or http://HOST[:PORT].
func NewRegistries(given []string) (*Registries, error) {
	r := &Registries{allowed: slices.Clone(wellKnown), keychain: authn.DefaultKeychain, base: remote.DefaultTransport}
	for _, text := range given {
		host, isPlain := strings.CutPrefix(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "https://"), "/"), "http://")
		registry, err := name.NewRegistry(host, name.StrictValidation)
		if err != nil {
			return nil, fmt.Errorf("%q is not a registry; write HOST or HOST:PORT", text)
		}
		r.allowed = append(r.allowed, registry.RegistryStr())
		if isPlain {
			r.withoutTLS = append(r.withoutTLS, registry.RegistryStr())
		}
	}
	return r, nil
}

// parse refuses a reference to a registry that is not allowed.
func (r *Registries) parse(reference string) (name.Reference, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%.200q is not the name of an image in a registry", reference)
	}
	host := strings.ToLower(parsed.Context().RegistryStr())
	if !slices.Contains(r.allowed, host) {
		return nil, refusal.New(refusal.Invalid, "the image %s is in the registry %s, which this farm does not allow; "+
			"its admin can start the coordinator with --registry %[2]s, and for a local farm you can set KILN_REGISTRY=%[2]s", reference, host)
	} else if slices.Contains(r.withoutTLS, host) {
		return name.ParseReference(reference, name.Insecure)
	}
	return parsed, nil
}

// puller returns a client for one task. A client keeps its first error and its first login, so none is kept for later.
func (r *Registries) puller() (*remote.Puller, error) {
	return remote.NewPuller(remote.WithAuthFromKeychain(r.keychain), remote.WithTransport(r), remote.WithUserAgent("kiln/"+buildinfo.Version()),
		remote.WithRetryStatusCodes(http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout))
}

// RoundTrip implements http.RoundTripper. It keeps logins off plain HTTP, and waits out a short rate limit.
func (r *Registries) RoundTrip(request *http.Request) (*http.Response, error) {
	if url := request.URL; url.Scheme != "https" && !slices.Contains(r.withoutTLS, url.Host) && url.Hostname() != "localhost" && !net.ParseIP(url.Hostname()).IsLoopback() {
		return nil, fmt.Errorf("plain HTTP is allowed only with --registry http://%s", url.Host)
	}
	const maxTries, longestPause = 5, 30 * time.Second
	for try := 1; ; try++ {
		response, err := r.base.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusTooManyRequests || request.Body != nil || try == maxTries {
			return response, err
		}
		pause := time.Duration(try) * time.Second
		if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
			pause = time.Duration(seconds) * time.Second
		}
		if pause > longestPause {
			return response, nil
		}
		_ = response.Body.Close()
		select {
		case <-time.After(pause):
		case <-request.Context().Done():
			return nil, context.Cause(request.Context())
		}
	}
}

// explain turns an error of a pull into one that names the next step.
func explain(reference name.Reference, err error) error {
	if err == nil || errtype.Is[*refusal.Error](err) || disk.IsFull(err) {
		return err
	}
	var code int
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		code = answer.StatusCode
	}
	switch registry := reference.Context().RegistryStr(); code {
	case http.StatusNotFound:
		return refusal.New(refusal.Invalid, "%s has no image %s; check its name and its tag", registry, reference)
	case http.StatusUnauthorized, http.StatusForbidden:
		return refusal.New(refusal.Invalid, "%s refused the coordinator the image %s; check its name, and if it is private, "+
			"have the admin run 'docker login %[1]s' as the coordinator's user", registry, reference)
	case http.StatusTooManyRequests:
		return refusal.New(refusal.Unfit, "%s limits how often the coordinator may pull, and refused %s; try again later, "+
			"or have the admin run 'docker login %[1]s' as the coordinator's user", registry, reference)
	default:
		return refusal.New(refusal.Unfit, "the coordinator cannot get %s from %s: %.500v", reference, registry, err)
	}
}
