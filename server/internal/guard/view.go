package guard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (g *guard) status() *kilnv1.GuardStatus {
	s := &kilnv1.GuardStatus{Guard: g.settings, Refs: shownRefs(g.current()), NextScheduledAt: g.nextScheduled(), Notifies: g.secrets.GetNotifyUrl() != ""}
	if g.secrets.GetWebhookSecret() != "" && g.ServesHTTP {
		s.WebhookUrl = g.PublicURL + "/hooks/" + url.PathEscape(g.name)
	}
	g.addLastPoll(s)
	for _, ref := range s.GetRefs() {
		s.Troubles = append(s.Troubles, describe.RefTroubles(ref)...)
	}
	for _, name := range g.settings.GetBranches() {
		if !isGlob(name) && g.current().GetRefs()[(&kilnv1.GuardRef{Kind: branch, Name: name}).Title()] == nil {
			s.Troubles = append(s.Troubles, fmt.Sprintf("the repository no longer has the branch %s; add the guard again with --replace", name))
		}
	}
	g.addOutbox(s)
	s.Notes = g.recipeNotes(s.GetRefs())
	return s
}

func shownRefs(record *kilnv1.GuardRecord) []*kilnv1.GuardRef {
	const maxOthers = 50
	var branches, due, built []*kilnv1.GuardRef
	for _, ref := range inOrder(record.GetRefs()) {
		switch {
		case ref.GetGone():
		case ref.GetKind() == branch:
			branches = append(branches, ref)
		case ref.GetDue() != "":
			due = append(due, ref)
		case ref.GetBuildId() != 0:
			built = append(built, ref)
		}
	}
	slices.SortFunc(built, func(a, b *kilnv1.GuardRef) int { return cmp.Compare(b.GetBuildId(), a.GetBuildId()) })
	others := slices.Concat(due, built)
	return append(branches, others[:min(len(others), maxOthers)]...)
}

func (g *guard) addLastPoll(s *kilnv1.GuardStatus) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.checkedAt.IsZero() {
		s.CheckedAt = timestamppb.New(g.checkedAt)
	}
	if g.pollErr != nil {
		s.Troubles = append(s.Troubles, g.pollErr.Error())
	}
}

// addOutbox names the newest delivery that is being retried, and the newest that was given up.
func (g *guard) addOutbox(s *kilnv1.GuardStatus) {
	deliveries, err := g.Store.Deliveries(g.name)
	if err != nil {
		s.Troubles = append(s.Troubles, "cannot read the outbox: "+err.Error())
	}
	var retried, givenUp string
	for _, d := range deliveries {
		if d.GetGivenUp() {
			givenUp = fmt.Sprintf("gave up on %s: %s", d.GetKey(), d.GetLastError())
			continue
		}
		s.Undelivered++
		if d.GetLastError() != "" {
			retried = fmt.Sprintf("will retry %s: %s", d.GetKey(), d.GetLastError())
		}
	}
	s.Troubles = append(s.Troubles, slices.DeleteFunc([]string{retried, givenUp}, func(text string) bool { return text == "" })...)
}
