package farm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/gitstub"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Submit queues a build. If blobs are missing, it returns some of them instead.
// The recipe and the hardware are checked first, so that nobody uploads a tree to learn of a typo.
func (f *Farm) Submit(caller auth.Caller, request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, []blob.Digest, error) {
	order := Order{Owner: caller.GetUser(), Origin: kilnv1.OriginClient}
	if request.GetBisection() {
		order.Origin = kilnv1.OriginBisect
	}
	return f.SubmitOrder(caller, order, request)
}

// SubmitOrder is Submit on the coordinator's terms.
func (f *Farm) SubmitOrder(caller auth.Caller, order Order, request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, []blob.Digest, error) {
	source := request.GetSource()
	_, treeErr := blob.Parse(source.GetTree())
	roots, err := parseTrees(source.GetTree(), source.GetHistory())
	if err = cmp.Or(treeErr, err, gitstub.Check(source.GetRepositories()), checkEdited(source.GetEdited())); err != nil {
		return nil, nil, refusal.New(refusal.Invalid, "the source: %v", err)
	} else if err := checkStanding(caller.Token, request); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(f.CheckRoom(), f.checkMayQueue(order.Owner, request.GetIdempotencyKey())); err != nil {
		return nil, nil, err
	}
	planned, err := f.planRequest(order, request)
	if err != nil {
		return nil, nil, err
	}
	f.naming.RLock()
	defer f.naming.RUnlock()
	if missing, err := f.missing(roots); err != nil || len(missing) > 0 {
		return nil, missing, err
	}
	build, err := f.create(planned, caller.Did("SubmitBuild", ""), request.GetSupersede())
	return build, nil, err
}

// checkEdited refuses a list that no client would have made. The agent touches these paths.
func checkEdited(paths [][]byte) error {
	const longestPath = 4096
	if len(paths) > kilnv1.MostEdited {
		return fmt.Errorf("it names more than %d edited files", kilnv1.MostEdited)
	}
	for _, name := range paths {
		if text := string(name); len(text) > longestPath || !filepath.IsLocal(text) || filepath.Clean(text) != text || text == "." || strings.ContainsRune(text, 0) {
			return fmt.Errorf("the edited file %.200q is not a path inside the tree", text)
		}
	}
	return nil
}

// missing returns some of the blobs that trees lack.
func (f *Farm) missing(roots []blob.Digest) (missing []blob.Digest, err error) {
	for i := 0; i < len(roots) && len(missing) == 0 && err == nil; i++ {
		missing, err = f.verifier.Missing(roots[i])
	}
	return missing, err
}

func (f *Farm) planRequest(order Order, request *kilnv1.SubmitBuildRequest) (planned store.NewBuild, err error) {
	parsed, revision, err := f.requestedRecipe(request)
	if err != nil {
		return planned, err
	}
	jobs, err := parsed.Expand(request.GetProject(), request.GetOverrides(), int(f.Limits.GetJobsPerBuild()))
	if err == nil && order.Adjust != nil {
		jobs, err = order.Adjust(jobs)
	}
	if err != nil {
		return planned, err
	}
	header := &kilnv1.Build{Owner: order.Owner, Origin: order.Origin, Guard: order.Guard, RecipeRevision: revision, Priority: request.GetPriority(),
		Checkout: request.GetCheckout(), IdempotencyKey: request.GetIdempotencyKey(), PreferredArch: request.GetPreferredArch(), OnlyForUse: request.GetOnlyForUse()}
	if planned, err = f.plan(header, request.GetSource(), jobs); err == nil {
		err = f.planUses(planned, jobs, request.GetUsedBuilds())
	}
	isFull := slices.ContainsFunc(jobs, func(j recipe.Job) bool { return j.Spec.GetFullHistory() })
	wasNeeded := len(request.GetSource().GetRepositories()) > 0 && f.demands.wasNeeded(order.Owner, header.GetRecipeName())
	if err == nil && request.GetSource().GetHistory() == nil && (isFull || wasNeeded) {
		err = ErrNeedsHistory
	}
	return planned, err
}

// checkStanding judges what a request asks of the queue.
func checkStanding(caller *kilnv1.Token, request *kilnv1.SubmitBuildRequest) error {
	const mostPriority, longestCheckout = 10, 64
	switch priority := request.GetPriority(); {
	case priority < -mostPriority || priority > mostPriority:
		return refusal.New(refusal.Invalid, "a priority is from -%d to %[1]d", mostPriority)
	case priority > 0 && caller.GetRole() < kilnv1.Role_ROLE_RELEASER:
		return refusal.New(refusal.Denied, "a priority above 0 needs the role releaser; lower that of your other builds instead")
	case len(request.GetCheckout()) > longestCheckout, request.GetSupersede() && request.GetCheckout() == "":
		return refusal.New(refusal.Invalid, "a checkout has at most %d bytes, and supersede needs one", longestCheckout)
	}
	return nil
}

func (f *Farm) requestedRecipe(request *kilnv1.SubmitBuildRequest) (*recipe.Recipe, uint32, error) {
	if request.GetRecipeName() == "" {
		file := request.GetRecipeFile()
		parsed, err := recipe.Parse(file.GetPath(), file.GetText(), f.Limits.GetRecipeBytes())
		return parsed, 0, err
	}
	stored, err := f.Recipe(request.GetRecipeName(), 0)
	if err != nil {
		return nil, 0, err
	}
	parsed, err := recipe.Parse("recipe "+stored.GetName(), stored.GetText(), f.Limits.GetRecipeBytes())
	if err == nil {
		parsed.Name = stored.GetName()
	}
	return parsed, stored.GetRevision(), err
}

// Retry queues a new build of an earlier one's tree and specs.
func (f *Farm) Retry(caller auth.Caller, request *kilnv1.RetryBuildRequest) (*kilnv1.Build, error) {
	earlier, err := f.Build(request.GetId())
	if err == nil {
		err = checkOwner(caller.Token, earlier, "retry")
	}
	if err != nil {
		return nil, err
	}
	jobs, err := f.jobsAgain(earlier, request)
	if err != nil {
		return nil, err
	}
	source, err := f.Store.Source(earlier.GetId())
	if err != nil {
		return nil, err
	}
	if err := f.CheckRoom(); err != nil {
		return nil, err
	}
	f.naming.RLock()
	defer f.naming.RUnlock()
	roots, _ := parseTrees(source.GetTree(), source.GetHistory()) // They have been accepted before.
	if missing, err := f.missing(roots); err != nil || len(missing) > 0 {
		return nil, cmp.Or(err, refusal.New(refusal.Unfit, "the tree of build %d is no longer kept; run 'kiln build' again", earlier.GetId()))
	}
	owner := caller.GetUser()
	if earlier.GetGuard() != "" { // A stranger's pull request must not run with the caller's caches.
		owner = earlier.GetOwner()
	}
	planned, err := f.plan(&kilnv1.Build{Owner: owner, Origin: kilnv1.OriginRetry, Guard: earlier.GetGuard(), RetryOf: earlier.GetId(), Priority: earlier.GetPriority(), Checkout: earlier.GetCheckout(),
		RecipeRevision: earlier.GetRecipeRevision(), IdempotencyKey: request.GetIdempotencyKey(), PreferredArch: earlier.GetPreferredArch()}, source, jobs)
	if err != nil {
		return nil, err
	}
	if err := f.keepUses(planned, earlier); err != nil {
		return nil, err
	}
	return f.create(planned, caller.Did("RetryBuild", ""), false)
}

func (f *Farm) jobsAgain(earlier *kilnv1.Build, request *kilnv1.RetryBuildRequest) ([]recipe.Job, error) {
	var jobs []recipe.Job
	selection, specs := recipe.Select(request.GetTargets()), map[string]*kilnv1.JobSpec{}
	for _, j := range earlier.GetJobs() {
		if !selection.Picks(j.GetTarget(), j.GetName()) {
			continue
		}
		spec := specs[j.GetTarget()]
		if spec == nil {
			var err error
			if spec, err = f.Store.Spec(earlier.GetId(), j.GetTarget()); err != nil {
				return nil, err
			}
			specs[j.GetTarget()] = spec
		}
		spec.Clean = spec.GetClean() || request.GetClean()
		jobs = append(jobs, recipe.Job{Name: j.GetName(), Target: j.GetTarget(), Optional: j.GetOptional(), Requirements: j.GetRequirements(), Spec: spec})
	}
	return jobs, selection.Err()
}

func (f *Farm) create(planned store.NewBuild, event *kilnv1.AuditEvent, supersede bool) (accepted *kilnv1.Build, err error) {
	const longestKey = 200
	if len(planned.Header.GetIdempotencyKey()) > longestKey {
		return nil, refusal.New(refusal.Invalid, "an idempotency key has at most %d bytes", longestKey)
	}
	if err := f.holdUsedTrees(planned); err != nil {
		return nil, err
	}
	var earlier uint64
	err = f.change(func(b *batch) (err error) {
		if earlier, err = b.buildOfRequest(planned.Header); err == nil && earlier == 0 {
			accepted, err = b.accept(planned, event)
		}
		if accepted != nil && supersede {
			b.supersede(b.created[accepted.GetId()])
		}
		return err
	})
	if err != nil {
		return nil, err
	} else if earlier != 0 {
		return f.Build(earlier)
	}
	return accepted, nil
}

// buildOfRequest returns the id of the build that has the same owner and idempotency key, or 0.
func (b *batch) buildOfRequest(header *kilnv1.Build) (uint64, error) {
	owner, key := header.GetOwner(), header.GetIdempotencyKey()
	for id, created := range b.created {
		if key != "" && created.header.GetIdempotencyKey() == key && created.header.GetOwner() == owner {
			return id, nil
		}
	}
	return b.farm.Store.BuildOfRequest(owner, key)
}

// accept gives a build its id and queues it, if its owner may have one more.
func (b *batch) accept(planned store.NewBuild, event *kilnv1.AuditEvent) (*kilnv1.Build, error) {
	f, header := b.farm, planned.Header
	owned := f.buildsOfUser[header.GetOwner()]
	for _, created := range b.created {
		if created.header.GetOwner() == header.GetOwner() {
			owned++
		}
	}
	if err := f.checkQueuedBuilds(header.GetOwner(), owned); err != nil {
		return nil, err
	}
	last, err := f.Store.LastBuildID()
	if err != nil {
		return nil, err
	}
	header.Id = last + uint64(len(b.created)) + 1
	event.Object = fmt.Sprint("build ", header.GetId())
	b.changes.Events = append(b.changes.Events, event)
	b.then(func() {
		f.Log.Info("build queued", zap.Uint64("build", header.GetId()), zap.String("owner", header.GetOwner()), zap.String("recipe", header.GetRecipeName()))
	})
	return b.create(planned).briefView(), nil
}

func (f *Farm) checkQueuedBuilds(owner string, owned int) error {
	if limit := f.Limits.GetQueuedBuildsPerUser(); owned >= int(limit) {
		return refusal.New(refusal.Invalid, "%s is at the limit of %s queued builds; wait for some, or cancel them", owner, humanize.Comma(int64(limit)))
	}
	return nil
}

// checkMayQueue saves an owner who is at the limit an upload. A request that is only repeated makes no build, and so may go on.
func (f *Farm) checkMayQueue(owner, idempotencyKey string) error {
	var owned int
	f.locked(func() { owned = f.buildsOfUser[owner] })
	refused := f.checkQueuedBuilds(owner, owned)
	if refused == nil {
		return nil
	} else if earlier, err := f.Store.BuildOfRequest(owner, idempotencyKey); err != nil || earlier != 0 {
		return err
	}
	return refused
}
