package releases

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Create starts a release, and returns it with its build. If blobs are missing, it returns some of them instead.
func (m *Manager) Create(ctx context.Context, caller auth.Caller, request *kilnv1.CreateReleaseRequest) (*kilnv1.Release, *kilnv1.Build, []blob.Digest, error) {
	date, err := commitDate(request.GetBuild().GetSource())
	_, keyErr := m.key() // Not after hours of building.
	if err = cmp.Or(checkRequest(request), err, keyErr); err != nil {
		return nil, nil, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if earlier, build, err := m.holderOfName(caller, request); earlier != nil || err != nil {
		return earlier, build, nil, err
	}
	submission := proto.CloneOf(request.GetBuild())
	release := &kilnv1.Release{Name: request.GetName(), State: kilnv1.State_STATE_RUNNING, Owner: caller.GetUser(),
		Reproduce: request.GetReproduce(), Overrides: request.GetBuild().GetOverrides()}
	overrides := cmp.Or(submission.GetOverrides(), &kilnv1.Overrides{})
	overrides.Clean, overrides.Strict, overrides.FullHistory = true, true, true
	submission.Overrides, submission.IdempotencyKey = overrides, requestKey(request)
	var jobs []recipe.Job
	order := intake.Order{Owner: caller.GetUser(), Origin: kilnv1.OriginRelease, Adjust: func(given []recipe.Job) ([]recipe.Job, error) {
		jobs = forRelease(given, date, release.GetReproduce())
		if !overrides.GetEmulate() {
			forbidEmulation(jobs)
		}
		return jobs, nil
	}}
	build, missing, err := m.Intake.SubmitOrder(ctx, caller, order, submission)
	if build == nil {
		return nil, nil, missing, err
	}
	describe(release, build, jobs)
	if err = cmp.Or(m.noteRecipe(release, submission), m.noteUses(release, build)); err == nil {
		err = m.save(release)
	}
	if err != nil {
		m.abandon(caller.GetUser(), build.GetId())
		return nil, nil, nil, err
	}
	m.admit(proto.CloneOf(release))
	return release, build, nil, nil
}

func checkRequest(request *kilnv1.CreateReleaseRequest) error {
	name := request.GetName()
	if err := recipe.CheckName(name); err != nil {
		return refusal.New(refusal.Invalid, "the release's name: %v", err)
	} else if strings.Trim(name, "0123456789") == "" {
		return refusal.New(refusal.Invalid, "%s would be taken for a build's id; name the release like project-%[1]s", name)
	} else if request.GetBuild().GetOverrides().GetUntil() != "" {
		return refusal.New(refusal.Invalid, "a release runs every step; leave out --until")
	}
	return nil
}

// commitDate returns the date of the source's commit. It refuses a source that is not a commit.
func commitDate(source *kilnv1.Source) (time.Time, error) {
	repositories := source.GetRepositories()
	if len(repositories) > 0 && len(repositories[0].GetPath()) == 0 && !slices.ContainsFunc(repositories, (*kilnv1.Repository).GetDirty) {
		if date := intake.DateOf(repositories[0].GetCommitObject()); date != nil {
			return date.AsTime(), nil
		}
	}
	return time.Time{}, refusal.New(refusal.Invalid, "a release is made of a git commit with no edits, and this source is none")
}

// requestKey includes the release's name in the idempotency key, so that two releases never share a build.
func requestKey(request *kilnv1.CreateReleaseRequest) string {
	if key := request.GetBuild().GetIdempotencyKey(); key != "" {
		return "release/" + blob.Sum([]byte(request.GetName()+"/"+key)).String()
	}
	return ""
}

// holderOfName returns what an earlier call with the same key started, and refuses a name that is taken.
func (m *Manager) holderOfName(caller auth.Caller, request *kilnv1.CreateReleaseRequest) (*kilnv1.Release, *kilnv1.Build, error) {
	name := request.GetName()
	earlier, err := m.Store.Release(name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, nil
	}
	id, keyErr := m.Store.BuildOfRequest(caller.GetUser(), requestKey(request))
	err = cmp.Or(err, keyErr)
	switch {
	case err != nil:
		return nil, nil, err
	case id == earlier.GetBuildId():
		build, err := m.Farm.Build(id)
		return earlier, build, err
	case earlier.Published():
		return nil, nil, refusal.New(refusal.Conflict, "%s has been published, and a release never changes; choose another name", name)
	case !earlier.GetState().Ended():
		return nil, nil, refusal.New(refusal.Conflict, "%s is releasing %s; see 'kiln release wait %[2]s', or 'kiln release cancel %[2]s'", earlier.GetOwner(), name)
	}
	return nil, nil, nil
}

// describe records what is known once the build is queued.
func describe(release *kilnv1.Release, build *kilnv1.Build, jobs []recipe.Job) {
	release.BuildId, release.Commit, release.CreatedAt = build.GetId(), build.GetCommit(), build.GetCreatedAt()
	release.RecipeName, release.RecipeRevision = build.GetRecipeName(), build.GetRecipeRevision()
	for _, job := range build.GetJobs() {
		if job.GetState() == kilnv1.State_STATE_SKIPPED {
			release.Skipped = append(release.Skipped, &kilnv1.SkippedJob{Job: job.GetName(), Reason: job.GetReason()})
		}
	}
	release.DistJob, release.DistCommand = chooseDist(slices.DeleteFunc(jobs, func(j recipe.Job) bool {
		return slices.ContainsFunc(release.GetSkipped(), func(s *kilnv1.SkippedJob) bool { return s.GetJob() == j.Name })
	}))
}

func (m *Manager) noteRecipe(release *kilnv1.Release, submission *kilnv1.SubmitBuildRequest) error {
	text := submission.GetRecipeFile().GetText()
	if name := submission.GetRecipeName(); name != "" {
		stored, err := m.Catalog.Get(name, release.GetRecipeRevision())
		if err != nil {
			return err
		}
		text = stored.GetText()
	}
	if len(text) > 0 {
		digest := blob.Sum(text)
		release.RecipeSha256 = digest[:]
	}
	return nil
}

// noteUses refuses a build that uses uncommitted code. Indirect uses are known only after the build has run.
func (m *Manager) noteUses(release *kilnv1.Release, build *kilnv1.Build) error {
	for _, job := range build.GetJobs() {
		for _, use := range job.GetUses() {
			if slices.Contains(release.GetUsedBuildIds(), use.GetBuildId()) {
				continue
			}
			used, err := m.Farm.Build(use.GetBuildId())
			switch {
			case err != nil:
				return err
			case used.GetDirty() || used.GetCommit() == "":
				return refusal.New(refusal.Invalid, "%s uses %s from build %d, which is not of a commit with no edits; commit that tree, or give --use %[2]s=BUILD",
					job.GetName(), use.GetName(), used.GetId())
			case slices.ContainsFunc(used.GetJobs(), isEmulated) && !release.GetOverrides().GetEmulate():
				return refusal.New(refusal.Invalid, "%s uses %s from build %d, which was emulated; give --emulate to release that", job.GetName(), use.GetName(), used.GetId())
			}
			release.UsedBuildIds = append(release.UsedBuildIds, used.GetId())
		}
	}
	return nil
}
