package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
)

func (g *guard) listRefs(ctx context.Context) (refListing, error) {
	const maxRefs = 10_000
	seen := refListing{refs: map[string]*kilnv1.GuardRef{}}
	listing, err := g.mirror.List(ctx)
	seen.defaultBranch = listing.Default
	for kind, heads := range map[kilnv1.RefKind]map[string]string{branch: listing.Branches, tag: listing.Tags} {
		for name, commit := range heads {
			if ref := (&kilnv1.GuardRef{Kind: kind, Name: name, Commit: commit, ForgeRef: name}); follows(g.settings, ref) {
				seen.add(ref)
			}
		}
	}
	if len(seen.refs) > maxRefs {
		return seen, errors.New("the guard is past the limit of 10,000 branches and tags; give it narrower globs")
	} else if err == nil && g.settings.GetPullRequests() {
		seen.pullsErr = g.listPulls(ctx, seen)
	}
	return seen, err
}

func (g *guard) listPulls(ctx context.Context, seen refListing) error {
	if time.Now().Before(g.pullsPausedUntil) {
		return fmt.Errorf("the forge's rate limit keeps pull requests from being listed until %s", g.pullsPausedUntil.Format("15:04 MST"))
	}
	pulls, err := forge.Pulls(ctx, g.forge)
	if callErr, ok := errors.AsType[*forge.CallError](err); ok {
		g.pullsPausedUntil = time.Now().Add(callErr.Pause)
	}
	if err != nil {
		return fmt.Errorf("cannot list the pull requests: %w", err)
	}
	for _, p := range pulls {
		if matchesAny(g.settings.GetBranches(), p.Base) {
			seen.add(&kilnv1.GuardRef{Kind: pull, Name: strconv.Itoa(p.Number), Commit: p.Commit, Base: p.Base})
		}
	}
	return nil
}

// firstListing lists the refs of a new guard. It picks the default branch if none was named, and refuses a branch that does not exist.
func (g *guard) firstListing(ctx context.Context) (refListing, error) {
	if s := g.settings; len(s.GetBranches()) == 0 && (len(s.GetTags()) == 0 || s.GetPullRequests() || s.GetCron() != "") {
		listing, err := g.mirror.List(ctx)
		s.Branches = []string{listing.Default}
		if listing.Branches[listing.Default] == "" {
			return refListing{}, cmp.Or(err, fmt.Errorf("%s has no default branch; push one, or give --branch", s.GetRepository()))
		}
	}
	seen, err := g.listRefs(ctx)
	g.checkedAt = time.Now()
	absent := slices.IndexFunc(g.settings.GetBranches(), func(name string) bool {
		return !isGlob(name) && seen.refs[(&kilnv1.GuardRef{Kind: branch, Name: name}).Title()] == nil
	})
	if err = cmp.Or(err, seen.pullsErr); err == nil && absent >= 0 {
		err = fmt.Errorf("%s has no branch %q; push it first, or give a glob", g.settings.GetRepository(), g.settings.GetBranches()[absent])
	}
	return seen, err
}
