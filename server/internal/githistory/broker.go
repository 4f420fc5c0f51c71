// Package githistory gets a build's git history from its client or its guard, when a job comes to need it.
package githistory

import (
	"cmp"
	"context"
	"time"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Builds is what a Broker needs of the farm.
type Builds interface {
	Build(id uint64) (*kilnv1.Build, error)
	NextChange(id uint64) <-chan struct{}
}

// A Broker passes a job's request for the history to whoever can supply it. It is safe for concurrent use.
type Broker struct {
	Builds  Builds
	Store   *store.Store
	Content *content.Store
	Needs   *Needs
	// ClientTimeout is how long a job waits while no client offers the history.
	ClientTimeout time.Duration
	// PackForGuard packs the history of a guard's build.
	PackForGuard func(ctx context.Context, build *kilnv1.Build, source *kilnv1.Source) (*tree.Snapshot, error)

	demands demands
}

// Await returns the tree of a build's git history, once a client or the build's guard has supplied it.
func (b *Broker) Await(ctx context.Context, id uint64) ([]byte, error) {
	build, err := b.Builds.Build(id)
	if err != nil {
		return nil, err
	}
	source, err := b.Store.Source(build.GetId())
	if err != nil {
		return nil, err
	}
	b.Needs.add(build.GetOwner(), build.GetRecipeName())
	if source.GetHistory() == nil && build.GetGuard() != "" {
		if err := b.supplyFromGuard(ctx, build, source); err != nil {
			return nil, cmp.Or(context.Cause(ctx), refusal.New(refusal.Unfit, "the guard %s cannot supply it: %v; see 'kiln guard show %[1]s'", build.GetGuard(), err))
		}
	}
	return b.awaitClient(ctx, build.GetId())
}

func (b *Broker) supplyFromGuard(ctx context.Context, build *kilnv1.Build, source *kilnv1.Source) error {
	history, err := b.PackForGuard(ctx, build, source)
	if err == nil {
		err = b.Content.AddSnapshot(history)
	}
	if err != nil {
		return err
	}
	missing, err := b.addHistory(build.GetId(), history.Root)
	if len(missing) > 0 {
		return refusal.New(refusal.Unfit, "its files cannot be stored")
	}
	return err
}

// awaitClient waits for as long as a client offers the history. Without one it waits only for ClientTimeout,
// for a client that is reconnecting, or that follows the build with a second command.
func (b *Broker) awaitClient(ctx context.Context, build uint64) ([]byte, error) {
	defer b.demands.join(build, 1, 0)()
	for {
		waiting, changed := b.demands.state(build)
		source, err := b.Store.Source(build)
		if err != nil || source.GetHistory() != nil {
			return source.GetHistory(), err
		}
		const remedy = "run 'kiln build' again, which from now on sends it at once, or put 'git: full' into the recipe"
		var timeout <-chan time.Time
		if waiting.clients == 0 && waiting.failure != "" {
			return nil, refusal.New(refusal.Unfit, "the client cannot send it: %s; %s", waiting.failure, remedy)
		} else if waiting.clients == 0 {
			timeout = time.After(b.ClientTimeout)
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, refusal.New(refusal.Unfit, "no client that can send it follows the build; %s", remedy)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Offer asks the caller for a build's git history if a job comes to need it. It returns once that is here, or the build has ended.
func (b *Broker) Offer(ctx context.Context, caller *kilnv1.Token, request *kilnv1.OfferHistoryRequest, ask func(*kilnv1.OfferHistoryResponse) error) error {
	id := request.GetId()
	if err := b.checkMaySupply(caller, id); err != nil {
		return err
	}
	defer b.demands.join(id, 0, 1)()
	for asked := false; ; {
		waiting, changed := b.demands.state(id)
		source, err := b.Store.Source(id)
		if err != nil || source.GetHistory() != nil || len(source.GetRepositories()) == 0 {
			return err
		}
		if !asked && (waiting.jobs > 0 || request.GetAtOnce()) {
			asked = true
			if err := ask(&kilnv1.OfferHistoryResponse{Repositories: source.GetRepositories()}); err != nil {
				return err
			}
		}
		if request.GetAtOnce() {
			return nil
		} else if ended, err := b.awaitEndOr(ctx, id, changed); ended || err != nil {
			return err
		}
	}
}

// awaitEndOr returns when a build has ended, or else when changed is closed.
func (b *Broker) awaitEndOr(ctx context.Context, id uint64, changed <-chan struct{}) (ended bool, _ error) {
	for {
		buildChanged := b.Builds.NextChange(id)
		if buildChanged == nil {
			return true, nil
		}
		select {
		case <-buildChanged:
		case <-changed:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// Supply adds the git history to a build's source. If blobs are missing, it returns some of them instead.
func (b *Broker) Supply(caller *kilnv1.Token, request *kilnv1.SupplyHistoryRequest) ([]blob.Digest, error) {
	if err := b.checkMaySupply(caller, request.GetId()); err != nil {
		return nil, err
	}
	if failure := request.GetFailure(); failure != "" {
		const longest = 600
		b.demands.answer(request.GetId(), finding.Printable(failure, longest))
		return nil, nil
	}
	root, err := blob.Parse(request.GetHistory())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the history: %v", err)
	} else if err := b.Content.CheckRoom(); err != nil {
		return nil, err
	}
	return b.addHistory(request.GetId(), root)
}

// checkMaySupply refuses a caller who may not add a history to the source of a build.
func (b *Broker) checkMaySupply(caller *kilnv1.Token, id uint64) error {
	build, err := b.Builds.Build(id)
	switch {
	case err != nil:
		return err
	case build.GetOwner() != caller.GetUser() && (!auth.IsAdmin(caller) || !build.GetState().Ended()):
		// A history holds settings that git obeys in the build's jobs. An admin needs it only for a shell.
		return refusal.New(refusal.Denied, "build %d belongs to %s, and only they may send its history", id, build.GetOwner())
	case build.GetRemoved().GetSource():
		return refusal.New(refusal.NotFound, "the tree of build %d is no longer kept", id)
	}
	return nil
}

func (b *Broker) addHistory(build uint64, root blob.Digest) ([]blob.Digest, error) {
	defer b.Content.HoldSweep()()
	if missing, err := b.Content.Missing(root); err != nil || len(missing) > 0 {
		return missing, err
	} else if err := b.Store.AddHistory(build, root[:]); err != nil {
		return nil, err
	}
	b.demands.answer(build, "")
	return nil, nil
}
