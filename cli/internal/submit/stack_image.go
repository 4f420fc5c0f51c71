package submit

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// buildLike has a tree with no targets built for a job's architecture, and in the job's image unless the tree names its own.
func (s *stack) buildLike(used, user *Layer, job recipe.Job) error {
	overrides := used.request.GetOverrides()
	if arch := job.Requirements.GetArch(); arch != "" && !slices.Contains(overrides.GetArches(), arch) {
		overrides.Arches = append(overrides.Arches, arch)
	}
	overrides.Emulate = overrides.GetEmulate() || job.Image.GetMayEmulate()
	if s.firstJob(used).Image != nil && len(s.given.GetImages()) == 0 {
		return nil
	}
	if image := cmp.Or(resolveImage(user.dir, job.Image.GetReference()), recipe.NoImage); !slices.Contains(overrides.GetImages(), image) {
		overrides.Images = append(overrides.Images, image)
	}
	return s.passPackagesOn(used, job)
}

// firstJob returns a job of a tree as its own recipe has it, in one of images if any are given. It is zero if the recipe is invalid that way.
func (s *stack) firstJob(l *Layer, images ...string) recipe.Job {
	if jobs, _ := s.expand(l, &kilnv1.Overrides{Images: images}); len(jobs) > 0 {
		return jobs[0]
	}
	return recipe.Job{}
}

// passPackagesOn gives a used tree the packages of a job, unless the tree says itself what it adds to an image.
func (s *stack) passPackagesOn(used *Layer, job recipe.Job) error {
	if job.Image != nil && len(recipe.ImageSteps(s.firstJob(used, job.Image.GetReference()).Spec)) > 0 {
		return nil
	}
	used.imageFrom = cmp.Or(used.imageFrom, &job)
	if len(job.Spec.GetProvision()) > 0 {
		return exit.Usagef("%s has provision, which cannot run for the tree %s that it uses; give that tree's recipe its own image, packages or provision", job.Name, used.dir)
	} else if !slices.Equal(job.Spec.GetPackages(), used.imageFrom.Spec.GetPackages()) {
		return exit.Usagef("%s and %s have other packages, and both use the tree %s; give its recipe those targets too", used.imageFrom.Name, job.Name, used.dir)
	}
	used.request.Overrides.Packages = job.Spec.GetPackages()
	return nil
}
