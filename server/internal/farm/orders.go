package farm

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
)

// Order is what the coordinator itself decides of a build, and no client can.
type Order struct {
	Owner, Origin, Guard string
	// Adjust, if set, changes the jobs before they are frozen.
	Adjust func([]recipe.Job) ([]recipe.Job, error)
}

// ErrNeedsHistory says that the source has no history, and a job has git: full or an earlier build of the recipe has needed it.
var ErrNeedsHistory = errors.New("the build needs the source's history")

// TreeLimit is how large a source may be.
func (f *Farm) TreeLimit() tree.Extent {
	return tree.Extent{Files: f.Limits.GetTreeFiles(), Bytes: f.Limits.GetTreeBytes(), Depth: int(f.Limits.GetTreeDepth())}
}

// SubmitCheckout queues a build of a tree on the coordinator's own disk. It sets the request's source.
func (f *Farm) SubmitCheckout(ctx context.Context, order Order, request *kilnv1.SubmitBuildRequest, checkout *source.Checkout) (*kilnv1.Build, error) {
	caller := auth.Caller{Token: &kilnv1.Token{User: order.Owner, Role: kilnv1.Role_ROLE_RELEASER}}
	for range 3 { // The history, the blobs, and the build.
		request.Source = checkout.Source()
		build, _, err := f.SubmitOrder(caller, order, request)
		switch {
		case errors.Is(err, ErrNeedsHistory):
			err = checkout.AddHistory(ctx, f.TreeLimit())
		case build == nil && err == nil:
			err = errors.Join(f.storeSnapshot(checkout.Snapshot), f.storeSnapshot(checkout.History))
		}
		if build != nil || err != nil {
			return build, err
		}
	}
	return nil, refusal.New(refusal.Unfit, "the tree's files cannot be stored")
}

func (f *Farm) storeSnapshot(snapshot *tree.Snapshot) error {
	if snapshot == nil {
		return nil
	}
	stream, w := io.Pipe()
	defer stream.Close()
	go func() { w.CloseWithError(blob.Send(w, snapshot, f.Blobs.Missing(snapshot.Blobs()))) }()
	return f.ReceiveBlobs(stream)
}

// FreeNodes counts the nodes that could start a user's job now.
func (f *Farm) FreeNodes(user string, wanted *kilnv1.Requirements) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.scheduler.FreeNodes(user, schedule.NewNeed(wanted), time.Now())
}
