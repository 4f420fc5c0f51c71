package guard

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/store"
)

// compareWithWarm compares a clean build that has ended with other guards' builds of its commit. It returns nil for any other build.
func (g *guard) compareWithWarm(clean *kilnv1.Build) (*kilnv1.Mismatch, error) {
	if !g.settings.GetClean() || !clean.GetState().Ended() || !kilnv1.IsGuardOwner(clean.GetOwner()) {
		return nil, nil //nolint:nilnil // See above.
	}
	mismatch, compared := &kilnv1.Mismatch{CleanBuild: clean.GetId()}, map[string]bool{}
	filter := store.Filter{Recipe: clean.GetRecipeName(), Branch: clean.GetBranch(), Also: func(b *kilnv1.Build) bool {
		return b.GetCommit() == clean.GetCommit() && kilnv1.IsGuardOwner(b.GetOwner()) && b.GetOrigin() != kilnv1.OriginBisect
	}}
	for warm, err := range g.Store.AllBuilds(filter) {
		if err != nil {
			return nil, err
		} else if !g.haveSameSource(warm, clean) {
			continue
		}
		for _, job := range clean.GetJobs() {
			i := slices.IndexFunc(warm.GetJobs(), func(other *kilnv1.Job) bool { return isWarmTwin(other, job) })
			if i < 0 || compared[job.GetName()] {
				continue
			}
			compared[job.GetName()] = true
			if difference := g.difference(job, warm.GetJobs()[i]); difference != "" {
				mismatch.WarmBuild, mismatch.Differences = warm.GetId(), append(mismatch.Differences, difference)
			}
		}
	}
	return mismatch, nil
}

// haveSameSource is false if the commit has been tagged in between, which git describe shows.
func (g *guard) haveSameSource(a, b *kilnv1.Build) bool {
	first, firstErr := g.Store.Source(a.GetId())
	second, secondErr := g.Store.Source(b.GetId())
	return firstErr == nil && secondErr == nil &&
		slices.EqualFunc(first.GetRepositories(), second.GetRepositories(), func(a, b *kilnv1.Repository) bool { return proto.Equal(a, b) })
}

// isWarmTwin reports whether two jobs have verdicts on the same work.
func isWarmTwin(warm, clean *kilnv1.Job) bool {
	hasVerdict := func(j *kilnv1.Job) bool {
		return len(j.GetAttempts()) > 0 && (j.GetState() == kilnv1.State_STATE_PASSED || j.GetState() == kilnv1.State_STATE_FAILED)
	}
	settingsOf := func(j *kilnv1.Job) string { return cmp.Or(j.GetSeedWorkspace(), j.GetWorkspace()) } // That key is the same for all guards.
	return !warm.GetClean() && settingsOf(warm) == settingsOf(clean) && hasVerdict(warm) && hasVerdict(clean) &&
		warm.LastAttempt().GetArch() == clean.LastAttempt().GetArch() &&
		slices.EqualFunc(warm.GetUses(), clean.GetUses(), func(a, b *kilnv1.Use) bool { return a.GetCommit() == b.GetCommit() })
}

// difference returns "" for twins that agree. They need not agree on a step that only one of them has, such as a nightly's tests.
func (g *guard) difference(clean, warm *kilnv1.Job) string {
	const few, longest = 3, 300
	a, b := clean.LastAttempt().GetResult(), warm.LastAttempt().GetResult()
	if clean.GetState() != warm.GetState() {
		if !hasFailedStepOf(warm, a) || !hasFailedStepOf(clean, b) {
			return ""
		}
		return fmt.Sprintf("%s %s clean on %s, and %s warm on %s", clean.GetName(), clean.GetState().Word(), clean.LastAttempt().GetNode(),
			warm.GetState().Word(), warm.LastAttempt().GetNode())
	}
	sameTools := proto.Equal(&kilnv1.Result{Toolchain: a.GetToolchain(), Sdks: a.GetSdks()}, &kilnv1.Result{Toolchain: b.GetToolchain(), Sdks: b.GetSdks()})
	if !sameTools || clean.HasSecrets() || !proto.Equal(clean.GetImage(), warm.GetImage()) || a.GetInstalledTree() == nil || b.GetInstalledTree() == nil ||
		bytes.Equal(a.GetInstalledTree(), b.GetInstalledTree()) {
		return ""
	}
	changes, _ := tree.NewReader(g.Content.Blobs).Diff(blob.Digest(b.GetInstalledTree()), blob.Digest(a.GetInstalledTree())) // Retention may have taken one.
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	if len(paths) == 0 {
		return ""
	}
	return finding.Printable(clean.GetName()+" installs another "+prose.FirstFew(paths, few, ", "), longest)
}

// hasFailedStepOf is false if another job has failed in a step that this one lacks.
func hasFailedStepOf(job *kilnv1.Job, other *kilnv1.Result) bool {
	return !slices.ContainsFunc(other.GetSteps(), func(step *kilnv1.Step) bool {
		return step.GetState() == kilnv1.StepState_STEP_STATE_FAILED && !slices.Contains(job.GetStepNames(), step.GetName())
	})
}

// noteMismatch sends no second notification for the same differences, such as a date that the project embeds.
func (d *draft) noteMismatch(title string, found *kilnv1.Mismatch) {
	ref := d.GetRefs()[title]
	if found == nil || ref.GetBuildId() != found.GetCleanBuild() {
		return
	} else if len(found.GetDifferences()) == 0 {
		ref.Mismatch = nil
		return
	}
	isNews := !slices.Equal(ref.GetMismatch().GetDifferences(), found.GetDifferences())
	if ref.Mismatch = found; isNews {
		name, cause := d.GetGuard().GetName(), describe.Mismatch(ref)
		d.notify(&kilnv1.Notification{Event: "differs", Guard: name, Ref: title, Commit: ref.GetBuildCommit(), Build: found.GetCleanBuild(),
			Url: d.link(found.GetCleanBuild()), Cause: cause, Text: forge.SlackText(name + ": " + cause)})
	}
}
