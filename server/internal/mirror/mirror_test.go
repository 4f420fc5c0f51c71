package mirror

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server is a CGI program.
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/revision"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"https://git.example/a/b.git": "https://git.example/a/b.git", "git@git.example:a/b": "git@git.example:a/b",
		"ssh://git@git.example:2222/a": "ssh://git@git.example:2222/a", "file:///srv/../a": "/a", "/srv/a/": "/srv/a",

		"ext::sh -c true": "", "fd::3": "", "helper://git.example/a": "", "--upload-pack=true": "", "-oProxyCommand=true:a": "",
		"ssh://-oProxyCommand=true/a": "", "ssh://-l@git.example/a": "", "git.example:-a": "", "https://git.example/a%0ahost=other": "",
		"https://me:5ecret@git.example/a": "", "https://5ecret@git.example/a": "", "https://git.example/a?5ecret": "", "relative/path": "", "": "",
	} {
		a, err := Parse(text)
		if want == "" && (err == nil || strings.Contains(err.Error(), "5ecret")) || want != "" && (err != nil || a.String() != want) {
			t.Errorf("%q: got %v, %v; want %q", text, a, err, want)
		}
	}
}

func TestASubmodulesAddressIsRelativeToItsParents(t *testing.T) {
	for parent, want := range map[string]string{"https://git.example/a/b.git": "https://git.example/a/c", "git@git.example:a/b": "git@git.example:a/c", "/a/b": "/a/c"} {
		a, _ := Parse(parent)
		if got, err := a.Submodule("../c"); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", parent, got, err)
		}
	}
}

// sh runs a script in dir, and returns the words that it prints.
func sh(t *testing.T, dir, script string) []string {
	t.Helper()
	const prelude = `export GIT_CONFIG_GLOBAL=$PWD/config; printf '[user]\nname=a\nemail=a@example.com\n[init]\ndefaultBranch=main\n[protocol]\nallow=always\n' > config
		save() { git add -A; git commit -qm change --allow-empty; git rev-parse HEAD; }; `
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", prelude+script)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func newCache(t *testing.T, address string) *Cache {
	t.Helper()
	a, err := Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	return &Cache{Dir: dir, Forbidden: dir, Repository: a}
}

func take(t *testing.T, c *Cache, locator *Locator, commit string, most tree.Extent) error {
	t.Helper()
	if err := c.Need(t.Context(), commit); err != nil {
		t.Fatal(err)
	}
	exporter := revision.Exporter{GitDir: c.GitDir(), Dir: t.TempDir(), Locate: locator.Locate, WriteLimit: &most}
	_, err := exporter.Take(t.Context(), commit, "", tree.DefaultLimit)
	return err
}

func TestAPrivateRepositoryAndItsSubmoduleAreFetchedWithTheToken(t *testing.T) {
	dir := t.TempDir()
	commits := sh(t, dir, "git init -q library; (cd library; save); git init -q top; cd top; git submodule -q add ../library; save; git tag -am one v1")
	program, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "5ecret" {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	c := newCache(t, server.URL+"/top")
	if _, err := c.List(t.Context()); err == nil {
		t.Error("it was read with no token")
	}
	c.Token = "5ecret"
	if l, err := c.List(t.Context()); err != nil || l.Branches["main"] != commits[1] || l.Tags["v1"] != commits[1] {
		t.Errorf("got %v, %v", l, err)
	}
	if err := take(t, c, c.Locator(), commits[1], tree.DefaultLimit); err != nil {
		t.Error(err)
	}
	if _, options := c.credentials(git.In(dir), Address{Scheme: "https", Host: "other.example", Path: "/a"}); options != nil {
		t.Error("another host is offered the token")
	}
}

func TestABranchWhoseNameIsNoUTF8IsListedUnderOneThatGitAccepts(t *testing.T) {
	dir := t.TempDir()
	commits := sh(t, dir, `git init -q top; cd top; save; git branch "$(printf 'caf\351')"`)
	if l, err := newCache(t, dir+"/top").List(t.Context()); err != nil || l.Branches["caf\uFFFD"] != commits[0] {
		t.Fatalf("got %v, %v", l, err)
	}
	sh(t, dir, "git check-ref-format refs/heads/caf\uFFFD")
}

func TestAPullRequestBringsNoSubmoduleFromElsewhere(t *testing.T) {
	dir := t.TempDir()
	commits := sh(t, dir, `for r in library private; do git init -q $r; (cd $r; save); done; git init -q top; cd top
		git submodule -q add ../library; save; echo a > a; save; git submodule -q add ../private; save`)[2:]
	c := newCache(t, dir+"/top")
	c.LocalSubmodules = dir
	if err := take(t, c, c.RestrictedLocator(commits[:1]), commits[1], tree.DefaultLimit); err != nil {
		t.Error(err)
	}
	if err := take(t, c, c.RestrictedLocator(commits[:1]), commits[2], tree.DefaultLimit); err == nil || !strings.Contains(err.Error(), "a pull request may use no other") {
		t.Errorf("got %v", err)
	}
}

func TestACommitPastTheLimitIsNotWritten(t *testing.T) {
	dir := t.TempDir()
	// Each level holds the one below it twice, which makes 2^40 files.
	commit := sh(t, dir, `git init -q; t=$(printf '100644 blob %s\ta\n' $(echo a | git hash-object -w --stdin) | git mktree)
		for n in $(seq 40); do t=$(printf '40000 tree %s\t%s\n' $t a $t b | git mktree); done
		git update-ref HEAD $(git commit-tree -m large $t); git rev-parse HEAD`)[0]
	c := newCache(t, dir)
	if err := take(t, c, c.Locator(), commit, tree.Extent{Files: 1000, Bytes: 1 << 20, Depth: 256}); err == nil || !strings.Contains(err.Error(), "limit of 1,000 files") {
		t.Errorf("got %v", err)
	}
}
