package intake

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// usesPlan finds, for each use of one build, the job that installs it.
type usesPlan struct {
	intake *Intake
	owner  string
	// guarded is true for a build that a guard has started.
	guarded bool
	// sent are the builds that the client has started for working trees, by the uses' names.
	sent   map[string]uint64
	builds map[uint64]*kilnv1.Build
}

// planUses completes the records of a build's jobs.
func (in *Intake) planUses(planned store.NewBuild, jobs []recipe.Job, sent map[string]uint64) error {
	p := usesPlan{in, planned.Header.GetOwner(), planned.Header.GetGuard() != "", sent, map[uint64]*kilnv1.Build{}}
	for i, j := range jobs {
		// A skipped job gets its uses too where they can be found, for a retry on a farm that has gained its node.
		record := planned.Jobs[i]
		if err := p.complete(record, j); err != nil && record.GetState() == kilnv1.State_STATE_QUEUED {
			return err
		}
		record.UsesMissing = len(j.Uses) > 0 && len(record.GetUses()) == 0
	}
	return checkSomeJobRuns(planned)
}

// complete gives a record all of its uses, or none.
func (p usesPlan) complete(record *kilnv1.Job, j recipe.Job) error {
	var uses []*kilnv1.Use
	for _, use := range j.Uses {
		build, used, err := p.find(j, use)
		switch {
		case err != nil:
			return err
		case used.GetState() == kilnv1.State_STATE_SKIPPED && j.Optional:
			record.State, record.Reason = kilnv1.State_STATE_SKIPPED, cmp.Or(record.GetReason(), "it uses "+use.Name+", which was skipped: "+used.GetReason())
			return nil
		case used.GetState() == kilnv1.State_STATE_SKIPPED:
			return refusal.New(refusal.Unfit, "%s uses %s, which was skipped: %s; mark the target optional, or leave it out with -t", j.Name, use.Name, used.GetReason())
		}
		found := &kilnv1.Use{Name: use.Name, BuildId: build.GetId(), Job: used.GetName()}
		if kilnv1.IsGuardOwner(build.GetOwner()) {
			found.Guard, found.Commit, found.Branch = build.GetGuard(), build.GetCommit(), build.GetBranch()
		}
		uses = append(uses, found)
	}
	record.Uses = uses
	return nil
}

// keepUses copies the uses of an earlier build's jobs to the build that repeats it. A job whose uses were never built stays skipped.
func (in *Intake) keepUses(planned store.NewBuild, earlier *kilnv1.Build) error {
	for _, record := range planned.Jobs {
		before := earlier.GetJobs()[slices.IndexFunc(earlier.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == record.GetName() })]
		if before.GetState() != kilnv1.State_STATE_SKIPPED || in.hasAllUses(before) {
			record.Uses = before.GetUses()
			continue
		}
		record.UsesMissing = true
		if record.GetState() == kilnv1.State_STATE_QUEUED {
			record.State, record.Reason = kilnv1.State_STATE_SKIPPED, fmt.Sprintf("what it uses was not built for it in build %d; run 'kiln build' again", earlier.GetId())
		}
	}
	return checkSomeJobRuns(planned)
}

func (in *Intake) hasAllUses(skippedJob *kilnv1.Job) bool {
	return !skippedJob.GetUsesMissing() && !slices.ContainsFunc(skippedJob.GetUses(), func(use *kilnv1.Use) bool {
		used, err := in.Results.JobWithOutputs(use.GetBuildId(), use.GetJob())
		return err != nil || used.GetState() == kilnv1.State_STATE_SKIPPED
	})
}

func (p usesPlan) find(j recipe.Job, use recipe.Use) (*kilnv1.Build, *kilnv1.Job, error) {
	id := cmp.Or(p.sent[use.Name], use.Build())
	switch _, ref := use.Guard(); {
	case id == 0 && (p.guarded || ref != ""):
		return p.lastGuardedPass(j, use)
	case id == 0 && use.IsPath():
		return nil, nil, refusal.New(refusal.Invalid, "%s uses the tree %s, and a stored recipe cannot name one of yours; give --use %s=DIR, or have it name a recipe",
			j.Name, use.From, use.Name)
	case id == 0:
		return p.lastOwnPass(j, use)
	}
	build, err := p.build(id)
	if err != nil {
		return nil, nil, err
	}
	used := counterpart(j, build.GetJobs())
	if used == nil {
		return nil, nil, refusal.New(refusal.Invalid, "%s uses %s, and build %d has no job for the same target; give both recipes the target %s", j.Name, use.Name, id, j.Target)
	}
	return build, used, nil
}

func (p usesPlan) build(id uint64) (_ *kilnv1.Build, err error) {
	if p.builds[id] == nil {
		p.builds[id], err = p.intake.Queue.Build(id)
	}
	return p.builds[id], err
}

func counterpart(j recipe.Job, records []*kilnv1.Job) *kilnv1.Job {
	candidates := make([]recipe.Job, len(records))
	for i, record := range records {
		candidates[i] = recipe.JobOf(record)
	}
	if i := recipe.Counterpart(j, candidates); i >= 0 {
		return records[i]
	}
	return nil
}

// passedFor returns the job of a build that has installed what j needs, or nil. Nobody has chosen this build, so it must be for the same system.
func passedFor(j recipe.Job, build *kilnv1.Build) *kilnv1.Job {
	used := counterpart(j, build.GetJobs())
	result := used.LastAttempt().GetResult()
	if used.GetState() != kilnv1.State_STATE_PASSED || result.GetInstalledTree() == nil || result.GetJoined() || build.GetRemoved().GetOutputs() ||
		!recipe.SameImage(j, recipe.JobOf(used)) {
		return nil
	}
	return used
}

// lastOwnPass looks only at the owner's builds, so that a colleague's edits cannot change the result.
func (p usesPlan) lastOwnPass(j recipe.Job, use recipe.Use) (*kilnv1.Build, *kilnv1.Job, error) {
	filter := store.Filter{Owner: p.owner, Recipe: use.From, Also: func(b *kilnv1.Build) bool { return b.GetOrigin() != kilnv1.OriginBisect }}
	for build, err := range p.intake.Store.AllBuilds(filter) {
		if used := passedFor(j, build); used != nil || err != nil {
			return build, used, err
		}
	}
	return nil, nil, refusal.New(refusal.Unfit, "%s uses %s, and no build of it that %s has passed and installed for this target and image is kept; build it first, or give --use %s=DIR",
		j.Name, use.From, p.owner, use.Name)
}

func (p usesPlan) lastGuardedPass(j recipe.Job, use recipe.Use) (*kilnv1.Build, *kilnv1.Job, error) {
	guard, ref, ids, err := p.intake.Guards.LastPasses(use)
	if err != nil {
		return nil, nil, refusal.New(refusal.Unfit, "%s uses %s, and %v", j.Name, use.From, err)
	}
	for _, id := range ids {
		build, _ := p.build(id) // Retention may have removed it.
		if used := passedFor(j, build); used != nil {
			return build, used, nil
		}
	}
	return nil, nil, refusal.New(refusal.Unfit, "%s uses %s, and no build of its %s that has passed and installed for this target and image is kept; see 'kiln guard show %s'",
		j.Name, use.From, ref, guard)
}

// holdUsedTrees keeps what ended builds have installed from being swept before the new build names it. The caller holds the sweep.
func (in *Intake) holdUsedTrees(planned store.NewBuild) error {
	for _, record := range planned.Jobs {
		for _, use := range record.GetUses() {
			if err := in.holdUsedTree(use); err != nil && record.GetState() == kilnv1.State_STATE_QUEUED {
				return err
			}
		}
	}
	return nil
}

func (in *Intake) holdUsedTree(use *kilnv1.Use) error {
	tree := use.GetInstalledTree()
	if tree == nil {
		used, err := in.Results.JobWithOutputs(use.GetBuildId(), use.GetJob())
		if tree = used.LastAttempt().GetResult().GetInstalledTree(); tree == nil {
			return err
		}
	}
	if missing, err := in.Content.Missing(blob.Digest(tree)); err != nil || len(missing) > 0 {
		return cmp.Or(err, refusal.New(refusal.Unfit, "what build %d installed is no longer whole; build %s again", use.GetBuildId(), use.GetName()))
	}
	return nil
}
