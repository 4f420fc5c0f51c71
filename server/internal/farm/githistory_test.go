package farm

import (
	"errors"
	"strings"
	"testing"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

func (b *bench) submitInGit(source *kilnv1.Source) (*kilnv1.Build, error) {
	source.Tree, source.Repositories = b.tree[:], []*kilnv1.Repository{{}}
	build, _, err := b.Submit(auth.Caller{Token: developer}, &kilnv1.SubmitBuildRequest{Source: source, Project: &kilnv1.Project{Name: "p", System: "make"}})
	return build, err
}

func (b *bench) startInGit() *Attempt {
	session := b.connect("node", "one")
	_, err := b.submitInGit(&kilnv1.Source{})
	must(b.t, err)
	attempt, err := b.Attempt(nodeToken("node"), b.last(session).GetAssignment().GetAttempt())
	must(b.t, err)
	return attempt
}

func TestAHistoryIsAskedForStoredAndThenExpected(t *testing.T) {
	b := newBench(t)
	attempt, offered := b.startInGit(), make(chan error)
	supply := &kilnv1.SupplyHistoryRequest{Id: 1, History: b.tree[:]}
	if _, err := b.SupplyHistory(&kilnv1.Token{User: "admin", Role: kilnv1.Role_ROLE_ADMIN}, supply); err == nil {
		t.Error("another user has added a history to a running build")
	}
	go func() {
		offered <- b.OfferHistory(t.Context(), developer, &kilnv1.OfferHistoryRequest{Id: 1}, func(*kilnv1.OfferHistoryResponse) error {
			_, err := b.SupplyHistory(developer, supply)
			return err
		})
	}()
	history, err := attempt.AwaitHistory(t.Context())
	must(t, errors.Join(err, <-offered))
	build, _ := b.Build(1)
	if kept, err := b.Store.Trees(build); len(history) == 0 || len(kept) != 2 {
		t.Errorf("the history is %x, and retention keeps %v, %v", history, kept, err)
	}
	if _, err := b.submitInGit(&kilnv1.Source{}); !errors.Is(err, ErrNeedsHistory) {
		t.Errorf("the next build: %v", err)
	}
}

func TestAHistoryThatNobodyOffersIsRefused(t *testing.T) {
	b := newBench(t)
	attempt := b.startInGit()
	b.Lease = time.Millisecond
	if _, err := attempt.AwaitHistory(t.Context()); err == nil || !strings.Contains(err.Error(), "git: full") {
		t.Errorf("got %v", err)
	}
}

func TestAnEditedFileOutsideTheTreeIsRefused(t *testing.T) {
	b := newBench(t)
	for _, path := range []string{"../a", "/a", "a/../b", ".", ""} {
		if _, err := b.submitInGit(&kilnv1.Source{Edited: [][]byte{[]byte(path)}}); err == nil {
			t.Errorf("%q was taken", path)
		}
	}
}
