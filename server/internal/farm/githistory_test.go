package farm

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/intake"
)

func (b *bench) submitInGit(source *kilnv1.Source) (*kilnv1.Build, error) {
	source.Tree, source.Repositories = b.tree[:], []*kilnv1.Repository{{}}
	build, _, err := b.intake.Submit(context.Background(), auth.Caller{Token: developer}, &kilnv1.SubmitBuildRequest{Source: source, Project: &kilnv1.Project{Name: "p", System: "make"}})
	return build, err
}

func (b *bench) startInGit() *githistory.Broker {
	b.connect("node", "one")
	_, err := b.submitInGit(&kilnv1.Source{})
	must(b.t, err)
	return &githistory.Broker{Builds: b.Farm, Store: b.Store, Content: b.Content, Needs: b.HistoryNeeds, ClientTimeout: time.Minute}
}

func TestAHistoryIsAskedForStoredAndThenExpected(t *testing.T) {
	b := newBench(t)
	broker, offered := b.startInGit(), make(chan error)
	supply := &kilnv1.SupplyHistoryRequest{Id: 1, History: b.tree[:]}
	if _, err := broker.Supply(&kilnv1.Token{User: "admin", Role: kilnv1.Role_ROLE_ADMIN}, supply); err == nil {
		t.Error("another user has added a history to a running build")
	}
	go func() {
		offered <- broker.Offer(t.Context(), developer, &kilnv1.OfferHistoryRequest{Id: 1}, func(*kilnv1.OfferHistoryResponse) error {
			_, err := broker.Supply(developer, supply)
			return err
		})
	}()
	history, err := broker.Await(t.Context(), 1)
	must(t, errors.Join(err, <-offered))
	build, _ := b.Build(1)
	if kept, err := b.Store.Trees(build); len(history) == 0 || len(kept) != 2 {
		t.Errorf("the history is %x, and retention keeps %v, %v", history, kept, err)
	}
	if _, err := b.submitInGit(&kilnv1.Source{}); !errors.Is(err, intake.ErrNeedsHistory) {
		t.Errorf("the next build: %v", err)
	}
}

func TestAHistoryThatNobodyOffersIsRefused(t *testing.T) {
	b := newBench(t)
	broker := b.startInGit()
	broker.ClientTimeout = time.Millisecond
	if _, err := broker.Await(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "git: full") {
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
