// Package intake turns a request into the records of a build, and hands them to the farm.
// It checks the recipe, the limits and the tree first, all outside the farm's lock.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/gitstub"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/catalog"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/results"
	"github.com/kiln/kiln/server/internal/secrets"
	"github.com/kiln/kiln/server/internal/store"
)

// Queue is what Intake needs of the farm.
type Queue interface {
	Build(id uint64) (*kilnv1.Build, error)
	MissingHardware(wanted *kilnv1.Requirements) string
	MissingForRun(run *kilnv1.Run) string
	CheckMayQueue(owner, idempotencyKey string) error
	Enqueue(planned store.NewBuild, event *kilnv1.AuditEvent, supersede bool) (*kilnv1.Build, error)
}

// Guards is what Intake needs of the guards.
type Guards interface {
	// LastPasses returns the builds of a guarded branch or tag in which its jobs have last passed, the newest first.
	LastPasses(use recipe.Use) (guard, ref string, builds []uint64, err error)
}

// Intake is safe for concurrent use.
type Intake struct {
	Queue        Queue
	Guards       Guards
	Store        *store.Store
	Content      *content.Store
	Catalog      *catalog.Catalog
	Images       *images.Images
	Secrets      *secrets.Vault
	Results      *results.Reader
	HistoryNeeds *githistory.Needs
	Limits       *kilnv1.Limits
}

// Order holds the settings of a build that only the coordinator can choose, and no client.
type Order struct {
	Owner, Origin, Guard string
	// RecipeName, if set, replaces the name in the recipe's file.
	RecipeName string
	// Adjust, if set, changes the jobs before they are frozen.
	Adjust func([]recipe.Job) ([]recipe.Job, error)
}

// ErrNeedsHistory says that the source has no history, and a job has git: full or an earlier build of the recipe has needed it.
var ErrNeedsHistory = errors.New("the build needs the source's history")

// Submit queues a build. If blobs are missing, it returns some of them instead.
// The recipe and the hardware are checked first, so that nobody uploads a tree to learn of a typo.
func (in *Intake) Submit(ctx context.Context, caller auth.Caller, request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, []blob.Digest, error) {
	order := Order{Owner: caller.GetUser(), Origin: kilnv1.OriginClient}
	if request.GetBisection() {
		order.Origin = kilnv1.OriginBisect
	}
	return in.SubmitOrder(ctx, caller, order, request)
}

// SubmitOrder is like Submit, for a build that the coordinator itself starts.
func (in *Intake) SubmitOrder(ctx context.Context, caller auth.Caller, order Order, request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, []blob.Digest, error) {
	source := request.GetSource()
	_, treeErr := blob.Parse(source.GetTree())
	roots, err := content.ParseRoots(source.GetTree(), source.GetHistory())
	if err = cmp.Or(treeErr, err, gitstub.Check(source.GetRepositories()), checkEdited(source.GetEdited())); err != nil {
		return nil, nil, refusal.New(refusal.Invalid, "the source: %v", err)
	} else if err := checkQueueOptions(caller.Token, request); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(in.Content.CheckRoom(), in.Queue.CheckMayQueue(order.Owner, request.GetIdempotencyKey())); err != nil {
		return nil, nil, err
	}
	planned, err := in.planRequest(ctx, order, request)
	if err != nil {
		return nil, nil, err
	}
	defer in.Content.HoldSweep()()
	if missing, err := in.Content.Missing(roots...); err != nil || len(missing) > 0 {
		return nil, missing, err
	}
	build, err := in.enqueue(planned, caller.TrailEvent("SubmitBuild", ""), request.GetSupersede())
	return build, nil, err
}

// SubmitCheckout queues a build of a tree on the coordinator's own disk. It sets the request's source.
func (in *Intake) SubmitCheckout(ctx context.Context, order Order, request *kilnv1.SubmitBuildRequest, checkout *source.Checkout) (*kilnv1.Build, error) {
	caller := auth.Caller{Token: &kilnv1.Token{User: order.Owner, Role: kilnv1.Role_ROLE_RELEASER}}
	for range 3 { // The history, the blobs, and the build.
		request.Source = checkout.Source()
		build, _, err := in.SubmitOrder(ctx, caller, order, request)
		switch {
		case errors.Is(err, ErrNeedsHistory):
			err = checkout.AddHistory(ctx, in.Content.Limit())
		case build == nil && err == nil:
			err = errors.Join(in.Content.AddSnapshot(checkout.Snapshot), in.Content.AddSnapshot(checkout.History))
		}
		if build != nil || err != nil {
			return build, err
		}
	}
	return nil, refusal.New(refusal.Unfit, "the tree's files cannot be stored")
}

// checkEdited validates the list of edited files, because the agent touches these paths.
func checkEdited(paths [][]byte) error {
	const longestPath = 4096
	if len(paths) > kilnv1.MaxEdited {
		return fmt.Errorf("it names more than %d edited files", kilnv1.MaxEdited)
	}
	for _, name := range paths {
		if text := string(name); len(text) > longestPath || !filepath.IsLocal(text) || filepath.Clean(text) != text || text == "." || strings.ContainsRune(text, 0) {
			return fmt.Errorf("the edited file %.200q is not a path inside the tree", text)
		}
	}
	return nil
}

// checkQueueOptions checks a request's priority, and what it wants to supersede.
func checkQueueOptions(caller *kilnv1.Token, request *kilnv1.SubmitBuildRequest) error {
	const maxPriority, longestCheckout = 10, 64
	switch priority := request.GetPriority(); {
	case priority < -maxPriority || priority > maxPriority:
		return refusal.New(refusal.Invalid, "a priority is from -%d to %[1]d", maxPriority)
	case priority > 0 && caller.GetRole() < kilnv1.Role_ROLE_RELEASER:
		return refusal.New(refusal.Denied, "a priority above 0 needs the role releaser; lower that of your other builds instead")
	case len(request.GetCheckout()) > longestCheckout, request.GetSupersede() && request.GetCheckout() == "":
		return refusal.New(refusal.Invalid, "a checkout has at most %d bytes, and supersede needs one", longestCheckout)
	}
	return nil
}

func (in *Intake) planRequest(ctx context.Context, order Order, request *kilnv1.SubmitBuildRequest) (planned store.NewBuild, err error) {
	parsed, revision, err := in.requestedRecipe(request)
	if err != nil {
		return planned, err
	}
	parsed.Name = cmp.Or(order.RecipeName, parsed.Name)
	jobs, err := parsed.Expand(request.GetProject(), request.GetOverrides(), int(in.Limits.GetJobsPerBuild()))
	if err == nil && order.Adjust != nil {
		jobs, err = order.Adjust(jobs)
	}
	if err != nil {
		return planned, err
	}
	header := &kilnv1.Build{Owner: order.Owner, Origin: order.Origin, Guard: order.Guard, RecipeRevision: revision, Priority: request.GetPriority(),
		Checkout: request.GetCheckout(), IdempotencyKey: request.GetIdempotencyKey(), PreferredArch: request.GetPreferredArch(), OnlyForUse: request.GetOnlyForUse()}
	chosen, err := in.planImages(ctx, jobs, request)
	if err != nil {
		return planned, err
	}
	if planned, err = in.plan(header, request.GetSource(), jobs); err == nil {
		err = in.planUses(planned, jobs, request.GetUsedBuilds())
	}
	if err == nil {
		err = in.planRuns(planned)
	}
	if err == nil {
		err = chosen.pull(ctx, planned, request.GetReportPulls())
	}
	isFull := slices.ContainsFunc(jobs, func(j recipe.Job) bool { return j.Spec.GetFullHistory() })
	wasNeeded := len(request.GetSource().GetRepositories()) > 0 && in.HistoryNeeds.Has(order.Owner, header.GetRecipeName())
	if err == nil && request.GetSource().GetHistory() == nil && (isFull || wasNeeded) {
		err = ErrNeedsHistory
	}
	return planned, err
}

func (in *Intake) requestedRecipe(request *kilnv1.SubmitBuildRequest) (_ *recipe.Recipe, revision uint32, _ error) {
	if name := request.GetRecipeName(); name != "" {
		return in.Catalog.Parsed(name)
	}
	file := request.GetRecipeFile()
	parsed, err := recipe.Parse(file.GetPath(), file.GetText(), in.Limits.GetRecipeBytes())
	return parsed, 0, err
}

// enqueue hands a planned build to the farm. The caller holds the sweep.
func (in *Intake) enqueue(planned store.NewBuild, event *kilnv1.AuditEvent, supersede bool) (*kilnv1.Build, error) {
	const longestKey = 200
	if len(planned.Header.GetIdempotencyKey()) > longestKey {
		return nil, refusal.New(refusal.Invalid, "an idempotency key has at most %d bytes", longestKey)
	}
	if err := in.holdUsedTrees(planned); err != nil {
		return nil, err
	}
	return in.Queue.Enqueue(planned, event, supersede)
}
