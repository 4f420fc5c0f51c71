package e2e

import (
	"context"
	"io"
	"net/http"
	"regexp"

	"github.com/rogpeppe/go-internal/testscript"
)

// scrape [PATTERN] prints the coordinator's /metrics, once they match.
func scrape(ts *testscript.TestScript, _ bool, args []string) {
	urls := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindAllString(ts.ReadFile(ts.Getenv("WORK")+"/server.log"), -1)
	if urls == nil {
		ts.Fatalf("the coordinator has no --http")
	}
	pattern := regexp.MustCompile("(?m)" + append(args, "")[0])
	var page []byte
	until(ts, pattern.String(), func() bool {
		request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, urls[len(urls)-1]+"/metrics", nil)
		ts.Check(err)
		reply, err := http.DefaultClient.Do(request)
		ts.Check(err)
		defer reply.Body.Close()
		page, err = io.ReadAll(reply.Body)
		return err == nil && pattern.Match(page)
	})
	_, _ = ts.Stdout().Write(page)
}
