package e2e

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kiln/kiln/test/forgetest"
)

// forge start sets FORGE, and writes the files token and notify-url.
// forge await PATTERN waits for an event, and prints them all.
// forge fail CODE answers each call so; 0 ends that.
// forge pulls [NUMBER BASE COMMIT]... sets the open pull requests.
func forge(ts *testscript.TestScript, _ bool, args []string) {
	l := labOf(ts)
	switch args[0] {
	case "start":
		l.forge = forgetest.Start()
		ts.Defer(l.forge.Close)
		ts.Setenv("FORGE", l.forge.URL)
		ts.Check(os.WriteFile(ts.MkAbs("token"), []byte(forgetest.Token+"\n"), 0o600))
		ts.Check(os.WriteFile(ts.MkAbs("notify-url"), []byte(l.forge.URL+forgetest.NotifyPath+"\n"), 0o600))
	case "await":
		events := func() string { return strings.Join(l.forge.Events(), "\n") + "\n" }
		defer func() { fmt.Fprint(ts.Stdout(), events()) }()
		pattern := regexp.MustCompile("(?m)" + args[1])
		until(ts, args[1], func() bool { return pattern.MatchString(events()) })
	case "fail":
		l.forge.Fail(number(ts, args[1]))
	case "pulls":
		var pulls []forgetest.Pull
		for rest := args[1:]; len(rest) > 0; rest = rest[3:] {
			pulls = append(pulls, forgetest.Pull{Number: number(ts, rest[0]), Base: rest[1], Commit: rest[2]})
		}
		l.forge.SetPulls(pulls...)
	default:
		ts.Fatalf("the forge cannot %s", args[0])
	}
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// hook github|gitlab GUARD SECRET CODE sends a push event as that forge does, and expects CODE.
func hook(ts *testscript.TestScript, _ bool, args []string) {
	const body = `{"ref": "refs/heads/main"}`
	var guard struct {
		URL string `json:"webhook_url"`
	}
	shown, err := kiln(ts, "guard", "show", args[1], "--json").Output()
	ts.Check(err)
	ts.Check(json.Unmarshal(shown, &guard))
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, guard.URL, strings.NewReader(body))
	ts.Check(err)
	if mac := hmac.New(sha256.New, []byte(args[2])); args[0] == "github" {
		mac.Write([]byte(body))
		request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	} else {
		request.Header.Set("X-Gitlab-Token", args[2])
	}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	if response.StatusCode != number(ts, args[3]) {
		ts.Fatalf("the webhook got %s, want %s", response.Status, args[3])
	}
}
