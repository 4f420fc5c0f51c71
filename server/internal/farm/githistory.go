package farm

import (
	"cmp"
	"context"
	"time"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// AwaitHistory returns the tree of the git history of the attempt's source, once a client or the build's guard has supplied it.
func (a *Attempt) AwaitHistory(ctx context.Context) ([]byte, error) {
	f := a.farm
	build, err := f.Build(a.ref.GetBuildId())
	if err != nil {
		return nil, err
	}
	source, err := f.Store.Source(build.GetId())
	if err != nil {
		return nil, err
	}
	f.demands.noteNeeded(build.GetOwner(), build.GetRecipeName())
	if source.GetHistory() == nil && build.GetGuard() != "" {
		if err := f.supplyFromGuard(ctx, build, source); err != nil {
			return nil, cmp.Or(context.Cause(ctx), refusal.New(refusal.Unfit, "the guard %s cannot supply it: %v; see 'kiln guard show %[1]s'", build.GetGuard(), err))
		}
	}
	return f.awaitHistory(ctx, build.GetId())
}

func (f *Farm) supplyFromGuard(ctx context.Context, build *kilnv1.Build, source *kilnv1.Source) error {
	history, err := f.GuardHistory(ctx, build, source)
	if err == nil {
		err = f.storeSnapshot(history)
	}
	if err != nil {
		return err
	}
	missing, err := f.addHistory(build.GetId(), history.Root)
	if len(missing) > 0 {
		return refusal.New(refusal.Unfit, "its files cannot be stored")
	}
	return err
}

// awaitHistory waits for as long as a client offers the history. Without one it waits a sixth of a lease,
// for a client that is reconnecting, or that follows the build with a second command.
func (f *Farm) awaitHistory(ctx context.Context, build uint64) ([]byte, error) {
	defer f.demands.join(build, 1, 0)()
	for {
		demand, changed := f.demands.state(build)
		source, err := f.Store.Source(build)
		if err != nil || source.GetHistory() != nil {
			return source.GetHistory(), err
		}
		const remedy = "run 'kiln build' again, which from now on sends it at once, or put 'git: full' into the recipe"
		var patience <-chan time.Time
		if demand.clients == 0 && demand.failure != "" {
			return nil, refusal.New(refusal.Unfit, "the client cannot send it: %s; %s", demand.failure, remedy)
		} else if demand.clients == 0 {
			patience = time.After(f.Lease / 6)
		}
		select {
		case <-changed:
		case <-patience:
			return nil, refusal.New(refusal.Unfit, "no client that can send it follows the build; %s", remedy)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// OfferHistory asks the caller for a build's git history if a job comes to need it. It returns once that is here, or the build has ended.
func (f *Farm) OfferHistory(ctx context.Context, caller *kilnv1.Token, request *kilnv1.OfferHistoryRequest, ask func(*kilnv1.OfferHistoryResponse) error) error {
	id := request.GetId()
	if err := f.checkMaySupply(caller, id); err != nil {
		return err
	}
	defer f.demands.join(id, 0, 1)()
	for asked := false; ; {
		demand, changed := f.demands.state(id)
		source, err := f.Store.Source(id)
		if err != nil || source.GetHistory() != nil || len(source.GetRepositories()) == 0 {
			return err
		}
		if !asked && (demand.jobs > 0 || request.GetAtOnce()) {
			asked = true
			if err := ask(&kilnv1.OfferHistoryResponse{Repositories: source.GetRepositories()}); err != nil {
				return err
			}
		}
		if request.GetAtOnce() {
			return nil
		} else if ended, err := f.awaitEndOr(ctx, id, changed); ended || err != nil {
			return err
		}
	}
}

// awaitEndOr returns when a build has ended, or else when changed is closed.
func (f *Farm) awaitEndOr(ctx context.Context, id uint64, changed <-chan struct{}) (ended bool, _ error) {
	for {
		var buildChanged <-chan struct{}
		f.locked(func() {
			if b := f.builds[id]; b != nil {
				buildChanged = b.changed.Next()
			}
		})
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

// SupplyHistory adds the git history to a build's source. If blobs are missing, it returns some of them instead.
func (f *Farm) SupplyHistory(caller *kilnv1.Token, request *kilnv1.SupplyHistoryRequest) ([]blob.Digest, error) {
	if err := f.checkMaySupply(caller, request.GetId()); err != nil {
		return nil, err
	}
	if failure := request.GetFailure(); failure != "" {
		const longest = 600
		f.demands.answer(request.GetId(), finding.Printable(failure, longest))
		return nil, nil
	}
	root, err := blob.Parse(request.GetHistory())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the history: %v", err)
	} else if err := f.CheckRoom(); err != nil {
		return nil, err
	}
	return f.addHistory(request.GetId(), root)
}

// checkMaySupply refuses a caller who may not add a history to the source of a build.
func (f *Farm) checkMaySupply(caller *kilnv1.Token, id uint64) error {
	build, err := f.Build(id)
	switch {
	case err != nil:
		return err
	case build.GetOwner() != caller.GetUser() && (!isAdmin(caller) || !build.GetState().Ended()):
		// A history holds settings that git obeys in the build's jobs. An admin needs it only for a shell.
		return refusal.New(refusal.Denied, "build %d belongs to %s, and only they may send its history", id, build.GetOwner())
	case build.GetRemoved().GetSource():
		return refusal.New(refusal.NotFound, "the tree of build %d is no longer kept", id)
	}
	return nil
}

func (f *Farm) addHistory(build uint64, root blob.Digest) ([]blob.Digest, error) {
	f.naming.RLock()
	defer f.naming.RUnlock()
	if missing, err := f.verifier.Missing(root); err != nil || len(missing) > 0 {
		return missing, err
	} else if err := f.Store.AddHistory(build, root[:]); err != nil {
		return nil, err
	}
	f.demands.answer(build, "")
	return nil, nil
}
