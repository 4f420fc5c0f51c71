package secrets

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/transport"
)

// The secrets are made up, and are put together here so that no scanner takes this file for a leak.
const (
	random = "x7Kq2mZp9Lw4Rt8Vb3Nc6Yd1Hf5Gj0SaUe2i"
	header = "-----BEGIN RSA " + "PRIVATE KEY-----"
	key    = header + "\nMIIEow" + random + "\n-----END RSA PRIVATE KEY-----\n"
)

func TestWhatIsASecret(t *testing.T) {
	for name, text := range map[string]string{
		"id_rsa":       key,
		"windows.pem":  strings.ReplaceAll(key, "\n", "\r\n"),
		"account.json": `{"private_key": "` + strings.ReplaceAll(key, "\n", `\n`) + `"}`,
		"indented.yml": "key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "),
		"embedded.c":   "const char *key = \"" + strings.ReplaceAll(key, "\n", "\\n\"\n\t\"") + "\";",
		"kubeconfig":   "client-key-data: " + base64.StdEncoding.EncodeToString([]byte(key)),
		"admin.token":  transport.Token{Address: "farm:7420", Secret: transport.NewSecret()}.Text(),
		"notes.txt":    strings.Repeat("filler ", 1000) + "gh" + "p_" + random + "\n",
		"deploy.sh":    "export AWS_ACCESS_KEY_ID=AK" + "IAZ7QW3RT5YU2PLK6M\n",
		"ci.txt":       "gl" + "pat-" + random[:20] + "\n",
		"remotes":      "https://ci:" + random + "@git.example.com/ucx.git\n",
		".id_rsa.swp":  "b0VIM\x00\x00" + strings.ReplaceAll(key, "\n", "\x00"),
		".npmrc":       "//registry.example.com/:_authToken=" + random,
		"site.yaml":    "api_key: " + random + "\n",
	} {
		if !InText(name, []byte(text)) {
			t.Errorf("%s is not found to hold a secret", name)
		}
	}
}

func TestWhatIsNoSecret(t *testing.T) {
	for name, text := range map[string]string{
		"reader.c":    `if (!strncmp(line, "` + header + `\n", 32)) { /* ` + random + random + ` */ until("-----END RSA PRIVATE KEY-----"); }`,
		"hash.c":      `static const char *api_key = "` + random + `";`,
		"README":      "Log in with kiln1_..., or clone https://user:" + "password@example.com/x or http://localhost:8080/a@b.",
		"cert.pem":    "-----BEGIN CERTIFICATE-----\n" + random + "\n",
		"ci.yaml":     "api_key: ${API_KEY}\ntoken: ${{ secrets.TOKEN }}\n",
		"example.txt": "AK" + "IAIOSFODNN7EXAMPLE\n",
		"object.o":    "\x7fELF\x00" + key,
	} {
		if InText(name, []byte(text)) {
			t.Errorf("%s is taken for a secret", name)
		}
	}
}

func TestNamesOfSecrets(t *testing.T) {
	for name, want := range map[string]bool{
		".env": true, "deploy/prod.env": true, ".env.local": true, "home/.netrc": true, ".git-credentials": true, "sign.p12": true, "x/.aws/credentials": true,
		".env~": true, "#.env#": true, "prod.env.bak": true, "PROD.ENV": true, ".netrc.old.2": true, ".prod.env.swp": true, ".main.c.swp": false,
		".env.example": false, "env.c": false, "credentials": false, "prod.env.in": false,
	} {
		if HasSecretName(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

// A new release of the rules may bring a pattern that Go does not take, or a rule that no keyword leads to.
func TestEveryRuleCanBeApplied(t *testing.T) {
	rules := gitleaks()
	for _, r := range append(rules.Rules, rule{Allowlists: []allowlist{rules.Allowlist}}) {
		if r.SecretGroup > compiled(r.Regex).NumSubexp() || r.Regex != "" && len(r.Keywords) == 0 {
			t.Errorf("the rule %s cannot be applied", r.ID)
		}
		compiled(r.Path)
		for _, a := range r.Allowlists {
			a.allows(nil, nil)
		}
	}
	if len(rules.Rules) < 200 {
		t.Errorf("there are only %d rules", len(rules.Rules))
	}
}
