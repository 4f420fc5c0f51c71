package intake

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Retry queues a new build of an earlier build's tree and specs.
func (in *Intake) Retry(ctx context.Context, caller auth.Caller, request *kilnv1.RetryBuildRequest) (*kilnv1.Build, error) {
	earlier, err := in.Queue.Build(request.GetId())
	if err == nil {
		err = auth.CheckOwner(caller.Token, earlier, "retry")
	}
	if err != nil {
		return nil, err
	}
	jobs, err := in.jobsAgain(earlier, request)
	if err != nil {
		return nil, err
	}
	header := &kilnv1.Build{Owner: caller.GetUser(), Origin: kilnv1.OriginRetry, Guard: earlier.GetGuard(), RetryOf: earlier.GetId(),
		Checkout: earlier.GetCheckout(), IdempotencyKey: request.GetIdempotencyKey()}
	if earlier.GetGuard() != "" { // A stranger's pull request must not run with the caller's caches.
		header.Owner = earlier.GetOwner()
	}
	return in.rebuild(ctx, rebuild{earlier: earlier, header: header, jobs: jobs, event: caller.TrailEvent("RetryBuild", ""),
		treeLost: refusal.New(refusal.Unfit, "the tree of build %d is no longer kept; run 'kiln build' again", earlier.GetId())})
}

// Derivation is a build made from another's frozen jobs, so that a recipe which has changed since plays no part.
type Derivation struct {
	From *kilnv1.Build
	// Key is its idempotency key.
	Key string
	// Source is nil to reuse the source of From. Its blobs must already be stored.
	Source *kilnv1.Source
	// WithoutUses leaves out what other builds have installed for From.
	WithoutUses bool
	// Adjust is given copies of the jobs that were not skipped. Those that it returns must keep their names.
	Adjust func([]recipe.Job) []recipe.Job
}

// Derive queues a build with the owner, the origin and the uses of an earlier build.
func (in *Intake) Derive(ctx context.Context, d Derivation) (*kilnv1.Build, error) {
	earlier := proto.CloneOf(d.From)
	earlier.Jobs = slices.DeleteFunc(earlier.GetJobs(), func(j *kilnv1.Job) bool { return j.GetState() == kilnv1.State_STATE_SKIPPED })
	for _, j := range earlier.GetJobs() {
		if d.WithoutUses {
			j.Uses = nil
		}
	}
	jobs, err := in.jobsAgain(earlier, &kilnv1.RetryBuildRequest{})
	if err != nil {
		return nil, err
	}
	caller := auth.Caller{Token: &kilnv1.Token{User: earlier.GetOwner()}}
	return in.rebuild(ctx, rebuild{earlier: earlier, source: d.Source, jobs: d.Adjust(jobs), event: caller.TrailEvent("SubmitBuild", ""),
		header:   &kilnv1.Build{Owner: earlier.GetOwner(), Origin: earlier.GetOrigin(), IdempotencyKey: d.Key},
		treeLost: refusal.New(refusal.Unfit, "files of build %d are lost; see 'kiln admin check'", earlier.GetId())})
}

// rebuild is a build that repeats jobs of an earlier one.
type rebuild struct {
	earlier, header *kilnv1.Build
	// source is nil to reuse the earlier build's source.
	source *kilnv1.Source
	jobs   []recipe.Job
	event  *kilnv1.AuditEvent
	// treeLost is returned if blobs of the source are missing.
	treeLost error
}

func (in *Intake) rebuild(ctx context.Context, r rebuild) (_ *kilnv1.Build, err error) {
	if r.source == nil {
		r.source, err = in.Store.Source(r.earlier.GetId())
	}
	if err = cmp.Or(err, in.Content.CheckRoom()); err != nil {
		return nil, err
	}
	roots, err := content.ParseRoots(r.source.GetTree(), r.source.GetHistory())
	if err != nil {
		return nil, err
	}
	r.header.Priority, r.header.RecipeRevision, r.header.PreferredArch = r.earlier.GetPriority(), r.earlier.GetRecipeRevision(), r.earlier.GetPreferredArch()
	planned, err := in.planAgain(ctx, r)
	if err != nil {
		return nil, err
	}
	defer in.Content.HoldSweep()()
	if missing, err := in.Content.Missing(roots...); err != nil || len(missing) > 0 {
		return nil, cmp.Or(err, r.treeLost)
	}
	return in.enqueue(planned, r.event, false)
}

func (in *Intake) planAgain(ctx context.Context, r rebuild) (planned store.NewBuild, _ error) {
	chosen, err := in.planImages(ctx, r.jobs, &kilnv1.SubmitBuildRequest{})
	if err != nil {
		return planned, err
	} else if planned, err = in.plan(r.header, r.source, r.jobs); err != nil {
		return planned, err
	} else if err := in.keepUses(planned, r.earlier); err != nil {
		return planned, err
	} else if err := in.planRuns(planned); err != nil {
		return planned, err
	}
	return planned, chosen.pull(ctx, planned, false)
}

func (in *Intake) jobsAgain(earlier *kilnv1.Build, request *kilnv1.RetryBuildRequest) ([]recipe.Job, error) {
	var jobs []recipe.Job
	selection, specs := recipe.Select(request.GetTargets()), map[string]*kilnv1.JobSpec{}
	picked := map[string]bool{}
	for _, j := range earlier.GetJobs() {
		picked[j.GetName()] = selection.Picks(j.GetTarget(), j.GetName())
	}
	addTestedJobs(picked, earlier)
	for _, j := range earlier.GetJobs() {
		if !picked[j.GetName()] {
			continue
		}
		spec := specs[j.GetTarget()]
		if spec == nil {
			var err error
			if spec, err = in.Store.Spec(earlier.GetId(), j.GetTarget()); err != nil {
				return nil, err
			}
			specs[j.GetTarget()] = spec
		}
		spec.Clean = spec.GetClean() || request.GetClean()
		jobs = append(jobs, recipe.Job{Name: j.GetName(), Target: j.GetTarget(), Optional: j.GetOptional(), Requirements: j.GetRequirements(), Spec: spec, Image: j.GetImage(), Run: j.GetRun()})
	}
	return jobs, selection.Err()
}
