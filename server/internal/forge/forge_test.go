package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/test/forgetest"
)

const gitHubKind, gitLabKind = kilnv1.ForgeKind_FORGE_KIND_GITHUB, kilnv1.ForgeKind_FORGE_KIND_GITLAB

func open(t *testing.T, kind kilnv1.ForgeKind, token string) (*forgetest.Server, Client) {
	t.Helper()
	server := forgetest.Start()
	t.Cleanup(server.Close)
	api := map[kilnv1.ForgeKind]string{gitHubKind: "/api/v3", gitLabKind: "/api/v4"}[kind]
	client, err := Open(&kilnv1.Forge{Kind: kind, ApiUrl: server.URL + api, Project: forgetest.Project}, token)
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

func status(state kilnv1.State) *kilnv1.CommitStatus {
	return &kilnv1.CommitStatus{Commit: strings.Repeat("a", 40), Ref: "main", Name: "kiln/ring/cuda", State: state, Description: "🔥\x1b\n" + strings.Repeat("é", 500)}
}

func TestEveryStateAndAnyTextIsAccepted(t *testing.T) {
	for kind, longest := range map[kilnv1.ForgeKind]int{gitHubKind: 140, gitLabKind: 255} {
		server, client := open(t, kind, forgetest.Token)
		// A job that is tried again goes back from running to queued.
		for _, state := range []kilnv1.State{1, 1, 2, 1, 2, 3, 4, 5, 6, 7} {
			if err := client.SetStatus(t.Context(), status(state)); err != nil {
				t.Errorf("%s, %s: %v", kind.Word(), state.Word(), err)
			}
		}
		if first, want := server.Events()[0], "pending <> ?? "+strings.Repeat("é", longest-4)+"…"; !strings.HasSuffix(first, want) {
			t.Errorf("got %s, want it to end in %s", first, want)
		}
	}
}

func TestPullsAreReadPageByPage(t *testing.T) {
	pulls := make([]forgetest.Pull, 2*pageSize+1)
	for i := range pulls {
		pulls[i] = forgetest.Pull{Number: i + 1, Base: "main", Commit: "abc"}
	}
	for _, kind := range []kilnv1.ForgeKind{gitHubKind, gitLabKind} {
		server, client := open(t, kind, forgetest.Token)
		server.SetPulls(pulls...)
		if got, err := Pulls(t.Context(), client); len(got) != len(pulls) || got[200] != (Pull{201, "main", "abc"}) {
			t.Errorf("%s: got %d, %v", kind.Word(), len(got), err)
		}
	}
}

func TestGitLabEndsARunningStatusThatIsSkipped(t *testing.T) {
	server, client := open(t, gitLabKind, forgetest.Token)
	err := errors.Join(client.SetStatus(t.Context(), status(kilnv1.State_STATE_RUNNING)), client.SetStatus(t.Context(), status(kilnv1.State_STATE_SKIPPED)))
	if events := server.Events(); err != nil || !strings.Contains(events[len(events)-1], " canceled ") {
		t.Errorf("got %v, %v", events, err)
	}
}

func TestAMergeRequestShowsItsStatus(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for want, pull := range map[string]forgetest.Pull{
		" pipeline-9 kiln/cuda failed ": {Pipeline: 9},
		" fork:main kiln/cuda failed ":  {OpenFork: true},
		`note PUT "kiln, for ` + commit + ":\\n- `kiln/cpu` **passed** `@all 'x'` \\n- `kiln/cuda` **failed** `@all 'x'` \"": {},
	} {
		server, client := open(t, gitLabKind, forgetest.Token)
		pull.Number, pull.Commit = 7, commit
		server.SetPulls(pull)
		for _, s := range []*kilnv1.CommitStatus{{Name: "kiln/cuda", State: kilnv1.State_STATE_RUNNING}, {Name: "kiln/cpu", State: kilnv1.State_STATE_PASSED}, {Name: "kiln/cuda", State: kilnv1.State_STATE_FAILED}} {
			if s.Commit, s.Pull, s.Description = commit, 7, "@all `x`"; client.SetStatus(t.Context(), s) != nil {
				t.Fatalf("%+v: %v was refused", pull, s)
			}
		}
		if events := server.Events(); !strings.Contains(events[len(events)-1], want) {
			t.Errorf("got %q, want %s", events, want)
		}
	}
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	server, _ := open(t, gitHubKind, forgetest.Token)
	server.SetPulls(forgetest.Pull{Number: 1})
	client, _ := Open(&kilnv1.Forge{ApiUrl: server.URL + "/api/v3", Project: forgetest.FormerProject}, forgetest.Token)
	pulls, err := Pulls(t.Context(), client)
	if err = errors.Join(err, client.SetStatus(t.Context(), status(kilnv1.State_STATE_PASSED))); err != nil || len(pulls) != 1 || len(server.Events()) != 1 {
		t.Errorf("got %v, %v, %v", pulls, server.Events(), err)
	}
}

func TestSetbacks(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(10 * time.Minute).Unix())
	for _, c := range []struct {
		kind    kilnv1.ForgeKind
		code    int
		headers []string
		final   bool
		pause   time.Duration
	}{
		{gitHubKind, 502, nil, false, 0},
		{gitHubKind, 403, nil, true, 0},
		{gitHubKind, 301, []string{"Location", "http://127.0.0.1:1/elsewhere"}, true, 0},
		{gitHubKind, 403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}, false, 10 * time.Minute},
		{gitHubKind, 403, []string{"Retry-After", "120"}, false, 2 * time.Minute},
		{gitHubKind, 429, nil, false, time.Minute},
		{gitLabKind, 404, nil, true, 0},
		{gitLabKind, 409, nil, false, 0},
		{gitLabKind, 429, []string{"RateLimit-Remaining", "0", "RateLimit-Reset", reset}, false, 10 * time.Minute},
		{gitLabKind, 503, []string{"Retry-After", "99999999"}, false, 2 * time.Hour},
	} {
		server, client := open(t, c.kind, forgetest.Token)
		server.Fail(c.code, c.headers...)
		err := client.SetStatus(t.Context(), status(kilnv1.State_STATE_PASSED))
		if s, ok := errors.AsType[*CallError](err); !ok || s.Final != c.final || (s.Pause-c.pause).Abs() > 30*time.Second {
			t.Errorf("%+v: got %#v", c, err)
		}
	}
}

func TestAnErrorHoldsNoSecret(t *testing.T) {
	server, client := open(t, gitHubKind, "wrong-5ecret")
	notify := func(path string) error { return Notify(t.Context(), server.URL+path, &kilnv1.Notification{Text: "hi"}) }
	errs := []error{client.SetStatus(t.Context(), status(kilnv1.State_STATE_PASSED)), notify("/wrong-5ecret"), notify("/%zz-5ecret")}
	server.Close()
	for _, err := range append(errs, notify(forgetest.NotifyPath)) {
		if err == nil || strings.Contains(err.Error(), "5ecret") {
			t.Errorf("got %v", err)
		}
	}
}

// The signatures are from: printf TEXT | openssl dgst -sha256 -hmac key
func TestVerify(t *testing.T) {
	gitHub := http.Header{"X-Hub-Signature-256": {"sha256=a777724d943eb48dc69bca8a4a6d57a04db3f9ec7e1de4e581e860265bdf3032"}}
	gitLab := http.Header{"Webhook-Id": {"1"}, "Webhook-Timestamp": {"2"}, "Webhook-Signature": {"v1,older v1,9iXOMau8MQvofxZwGPd/aC/ZrwvhfkmpWBMiycRwdZ0="}}
	for _, c := range []struct {
		header       http.Header
		body, secret string
		proved       bool
	}{
		{gitHub, "{}", "key", true}, {gitHub, "{ }", "key", false}, {gitHub, "{}", "other", false},
		{gitLab, "{}", "whsec_a2V5", true}, {gitLab, "{ }", "whsec_a2V5", false}, {gitLab, "{}", "whsec_", false},
		{http.Header{"X-Gitlab-Token": {"key"}}, "", "key", true}, {http.Header{"X-Gitlab-Token": {"ke"}}, "", "key", false},
		{http.Header{}, "", "key", false}, {http.Header{}, "", "", false},
	} {
		if err := Verify(c.header, strings.NewReader(c.body), c.secret); (err == nil) != c.proved {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
