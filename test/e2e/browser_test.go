package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestDashboard(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("chromium"); err != nil {
		leaveOut(t, "chromium is not on PATH")
	}
	params := scriptParams("testdata/dashboard")
	params.Cmds["browser"] = browse
	testscript.Run(t, params)
}

// A browser is one tab of a Chromium of its own, which resolves no name and lives in Tokyo.
type browser struct {
	ctx context.Context

	mu sync.Mutex
	// faults are scripts' errors, and what the content security policy has refused.
	faults []string
}

func startBrowser(ts *testscript.TestScript) *browser {
	work := ts.Getenv("WORK")
	ctx, stop := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 900),
		chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.UserDataDir(filepath.Join(work, ".browser")), chromedp.Env("TZ=Asia/Tokyo", "HOME="+work)))
	ts.Defer(func() {
		_ = chromedp.Cancel(ctx) // It waits for the browser, which would else write into a directory that is being removed.
		stop()
	})
	b, console := &browser{ctx: ctx}, chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleException || message.Source == "security") {
				b.mu.Lock()
				b.faults = append(b.faults, message.Text)
				b.mu.Unlock()
			}
		}
	}()
	return b
}

// chromedp types a key's character even if the page has taken the key, so a slash is rubbed out again.
var keyNames = strings.NewReplacer("<Tab>", "\t", "<Enter>", "\r", "<Slash>", "/\b", "<Home>", kb.Home, "<End>", kb.End)

// browser go URL, browser click SELECTOR, browser keys TEXT and browser run SCRIPT act as a user would.
// browser sees PATTERN and browser holds EXPRESSION wait until the page does.
func browse(ts *testscript.TestScript, _ bool, args []string) {
	l := labOf(ts)
	if l.browser == nil {
		l.browser = startBrowser(ts)
	}
	b := l.browser
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	quoted, _ := json.Marshal(args[1])
	switch args[0] {
	case "go":
		ts.Check(chromedp.Do(ctx, chromedp.Navigate(args[1])))
	case "click":
		b.await(ts, fmt.Sprintf("document.querySelector(%s)", quoted))
		ts.Check(chromedp.Do(ctx, chromedp.Click(chromedp.CSS(args[1]))))
	case "keys":
		ts.Check(chromedp.Do(ctx, chromedp.KeyEvent(keyNames.Replace(args[1]))))
	case "run":
		_, err := chromedp.Run(ctx, chromedp.Evaluate[bool](args[1]+"; true"))
		ts.Check(err)
	case "sees":
		b.await(ts, fmt.Sprintf(`new RegExp(%s, "s").test(document.body.innerText)`, quoted))
	case "holds":
		b.await(ts, args[1])
	default:
		ts.Fatalf("a browser cannot %s", args[0])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.faults) > 0 {
		ts.Fatalf("the page has faults: %q", b.faults)
	}
}

// onSettledPage is false on a page that is loading, and on one that a click or a key is leaving, which may show the same words as the next.
const onSettledPage = `navigation.onnavigate = event => { window.leaving = !event.destination.sameDocument };
document.readyState === "complete" && !window.leaving`

// await takes an error for "not yet": the page may be on its way to another.
func (b *browser) await(ts *testscript.TestScript, expression string) {
	ctx, cancel := context.WithTimeout(b.ctx, 2*patience)
	defer cancel()
	holds := false
	defer func() {
		if !holds {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText.slice(0, 2000)`))
			ts.Logf("%s", text)
		}
	}()
	until(ts, expression, func() bool {
		holds, _ = chromedp.Run(ctx, chromedp.Evaluate[bool](onSettledPage+" && Boolean("+expression+")"))
		return holds
	})
}
