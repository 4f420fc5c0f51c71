package guard

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/mirror"
)

const gitHub, gitLab = kilnv1.ForgeKind_FORGE_KIND_GITHUB, kilnv1.ForgeKind_FORGE_KIND_GITLAB

var projectForms = map[kilnv1.ForgeKind]*regexp.Regexp{
	gitHub: regexp.MustCompile(`^\w[\w.-]*/\.?[\w-][\w.-]*$`),
	gitLab: regexp.MustCompile(`^\w[\w.-]*(/\.?[\w-][\w.-]*)*$`),
}

// completeForge takes what is unset from the repository's address.
func completeForge(s *kilnv1.Guard, address mirror.Address, secrets *kilnv1.GuardSecrets) error {
	given := s.GetForge()
	if secrets.GetForgeToken() == "" {
		s.Forge = nil
		if s.GetPullRequests() || proto.Size(given) > 0 {
			return errors.New("statuses and pull requests need the forge's API; give --forge-token-file")
		}
		return nil
	}
	kind := cmp.Or(given.GetKind(), kindOf(address.Host))
	if projectForms[kind] == nil {
		return errors.New("the address does not say which forge has the repository; give --forge github or --forge gitlab")
	} else if address.Scheme == mirror.Local && (given.GetApiUrl() == "" || given.GetProject() == "") {
		return errors.New("a path does not say where the forge is; give --forge-url and --forge-project")
	}
	s.Forge = &kilnv1.Forge{Kind: kind, ApiUrl: strings.TrimRight(cmp.Or(given.GetApiUrl(), apiOf(kind, address)), "/"), Project: cmp.Or(given.GetProject(), address.Project())}
	return checkForge(s.GetForge())
}

func kindOf(host string) kilnv1.ForgeKind {
	for _, kind := range []kilnv1.ForgeKind{gitHub, gitLab} {
		if slices.Contains(strings.Split(strings.ToLower(host), "."), kind.Word()) {
			return kind
		}
	}
	return kilnv1.ForgeKind_FORGE_KIND_UNSPECIFIED
}

func apiOf(kind kilnv1.ForgeKind, address mirror.Address) string {
	shared := address.Scheme + "://" + address.Host
	if !strings.HasPrefix(shared, "http") { // Its port, if it has one, is ssh's.
		shared = "https://" + (&url.URL{Host: address.Host}).Hostname()
	}
	switch {
	case kind == gitLab:
		return shared + "/api/v4"
	case strings.EqualFold(shared, "https://github.com"):
		return "https://api.github.com"
	}
	return shared + "/api/v3"
}

func checkForge(f *kilnv1.Forge) error {
	if u, err := url.Parse(f.GetApiUrl()); err != nil || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" || !mirror.IsPrivate(u.Scheme, u.Host) {
		return errors.New("the token goes only to an API that has HTTPS, or is on the coordinator's machine; give a --forge-url like https://HOST/api/v4")
	} else if !projectForms[f.GetKind()].MatchString(f.GetProject()) {
		return errors.New("the forge's project must be like OWNER/NAME; give --forge-project")
	}
	return nil
}
