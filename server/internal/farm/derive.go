package farm

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Derivation is a build made from another's frozen jobs, so that a recipe which has changed since plays no part.
type Derivation struct {
	From *kilnv1.Build
	// Key is its idempotency key.
	Key string
	// Source is nil for that of From. Its blobs must be here.
	Source *kilnv1.Source
	// Adjust is given copies of the jobs that were not skipped. Those that it returns must keep their names.
	Adjust func([]recipe.Job) []recipe.Job
}

// Derive queues a build with the owner, the origin and the uses of an earlier one.
func (f *Farm) Derive(d Derivation) (*kilnv1.Build, error) {
	earlier := proto.CloneOf(d.From)
	earlier.Jobs = slices.DeleteFunc(earlier.GetJobs(), func(j *kilnv1.Job) bool { return j.GetState() == skipped })
	jobs, err := f.jobsAgain(earlier, &kilnv1.RetryBuildRequest{})
	if err == nil && d.Source == nil {
		d.Source, err = f.Store.Source(earlier.GetId())
	}
	if err = cmp.Or(err, f.CheckRoom()); err != nil {
		return nil, err
	}
	planned, err := f.plan(&kilnv1.Build{Owner: earlier.GetOwner(), Origin: earlier.GetOrigin(), Priority: earlier.GetPriority(),
		RecipeRevision: earlier.GetRecipeRevision(), IdempotencyKey: d.Key, PreferredArch: earlier.GetPreferredArch()}, d.Source, d.Adjust(jobs))
	if err != nil {
		return nil, err
	}
	if err := f.keepUses(planned, earlier); err != nil {
		return nil, err
	}
	roots, err := parseTrees(d.Source.GetTree(), d.Source.GetHistory())
	if err != nil {
		return nil, err
	}
	f.naming.RLock()
	defer f.naming.RUnlock()
	if missing, err := f.missing(roots); err != nil || len(missing) > 0 {
		return nil, cmp.Or(err, refusal.New(refusal.Unfit, "files of build %d are lost; see 'kiln admin check'", earlier.GetId()))
	}
	caller := auth.Caller{Token: &kilnv1.Token{User: earlier.GetOwner()}}
	return f.create(planned, caller.Did("SubmitBuild", ""), false)
}
