// Package forge talks to GitHub, to GitLab and to plain webhooks. None of its errors holds a secret.
package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Client is one project on a forge. It never retries; a failure of the forge is a *CallError.
type Client interface {
	SetStatus(context.Context, *kilnv1.CommitStatus) error
	// pulls returns one page of the open pull requests, and the number of the next or 0.
	pulls(ctx context.Context, page int) ([]Pull, int, error)
}

// Pull is an open pull request, or merge request.
type Pull struct {
	Number int
	// Base is the branch that it would change.
	Base, Commit string
}

// Open returns a client for a forge. It does no I/O.
func Open(forge *kilnv1.Forge, token string) (Client, error) {
	if forge.GetKind() == kilnv1.ForgeKind_FORGE_KIND_GITLAB {
		return openGitLab(forge, token)
	}
	return openGitHub(forge, token)
}

const pageSize = 100

// Pulls lists the open pull requests.
func Pulls(ctx context.Context, client Client) (all []Pull, err error) {
	const maxPages = 30
	for n, page := 0, 1; page != 0 && err == nil; n++ {
		if n == maxPages {
			return nil, fmt.Errorf("the project is past the limit of %d open pull requests", maxPages*pageSize)
		}
		var pulls []Pull
		pulls, page, err = client.pulls(ctx, page)
		all = append(all, pulls...)
	}
	return all, err
}

// PullRef is the ref under which a forge keeps a pull request's head.
func PullRef(kind kilnv1.ForgeKind, number int) string {
	if kind == kilnv1.ForgeKind_FORGE_KIND_GITLAB {
		return fmt.Sprintf("refs/merge-requests/%d/head", number)
	}
	return fmt.Sprintf("refs/pull/%d/head", number)
}

func httpClient() *http.Client {
	return &http.Client{Timeout: 20 * time.Second, CheckRedirect: followOnSameHost}
}

// followOnSameHost follows a forge to the new name of a repository. To any other host, a redirect would carry the token along.
func followOnSameHost(next *http.Request, earlier []*http.Request) (err error) {
	const maxRedirects = 5
	first := earlier[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	if next.Method != first.Method && first.GetBody != nil { // Go turns a POST into a GET after a 301, and the status would be lost without a word.
		next.Method, next.ContentLength = first.Method, first.ContentLength
		next.Header.Set("Content-Type", first.Header.Get("Content-Type"))
		next.Body, err = first.GetBody()
	}
	return err
}

// oneLine shortens text to one line of at most limit characters. GitHub refuses characters that take four bytes in UTF-8.
func oneLine(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	for i, r := range runes {
		if r > 0xFFFF || unicode.IsControl(r) {
			runes[i] = '?'
		}
	}
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}

// optional leaves an empty text out of a request.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
