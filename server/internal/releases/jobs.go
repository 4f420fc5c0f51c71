package releases

import (
	_ "embed"
	"slices"
	"time"

	"github.com/kballard/go-shellquote"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file makes the jobs of a release's builds from those of its recipe.

// forRelease makes jobs independent of the time of the build. With fixedIdentity, it also hides the user and the host.
func forRelease(jobs []recipe.Job, date time.Time, fixedIdentity bool) []recipe.Job {
	env := recipe.ReleaseEnv(date)
	for i, job := range jobs {
		job.Spec, job.Requirements = proto.CloneOf(job.Spec), proto.CloneOf(job.Requirements)
		job.Spec.Env, job.Spec.Steps = slices.Concat(env, job.Spec.GetEnv()), without(job.Spec.GetSteps(), recipe.StepDist)
		job.Spec.FixedIdentity, job.Spec.MustPublish = fixedIdentity, true
		if fixedIdentity {
			job.Requirements.Capabilities = append(job.Requirements.Capabilities, kilnv1.CapIdentity)
		}
		jobs[i] = job
	}
	return jobs
}

// forbidEmulation overrules the recipe. A release is emulated only if its own command asks for that.
func forbidEmulation(jobs []recipe.Job) {
	for _, job := range jobs {
		if job.Image != nil {
			job.Image.MayEmulate = false
		}
	}
}

func isEmulated(job *kilnv1.Job) bool { return job.GetRequirements().GetEmulated() }

func without(steps []*kilnv1.StepSpec, name string) []*kilnv1.StepSpec {
	return slices.DeleteFunc(steps, func(step *kilnv1.StepSpec) bool { return step.GetName() == name })
}

// chooseDist returns the first job with a command of the recipe's, or else the first job. With no command, the commit's files will do.
func chooseDist(jobs []recipe.Job) (job, command string) {
	if i := slices.IndexFunc(jobs, func(j recipe.Job) bool { return j.Dist != "" }); i >= 0 {
		return jobs[i].Name, jobs[i].Dist
	}
	return jobs[0].Name, buildsystem.Named(jobs[0].Spec.GetSystem()).DistCommand
}

//go:embed dist.sh
var distScript string

// What dist.sh leaves among the artifacts.
const distDir, distTarballDir, distTreeDir = "kiln-dist", distDir + "/tarball", distDir + "/tree"

// forDist changes a job so that it stops after configure, and then makes the source tarball.
func forDist(jobs []recipe.Job, release *kilnv1.Release) []recipe.Job {
	job := jobs[slices.IndexFunc(jobs, func(j recipe.Job) bool { return j.Name == release.GetDistJob() })]
	steps := job.Spec.GetSteps()
	building := slices.IndexFunc(steps, func(step *kilnv1.StepSpec) bool {
		return slices.Contains([]string{recipe.StepMake, recipe.StepInstall, recipe.StepCheck, recipe.StepAudit}, step.GetName())
	})
	dist := &kilnv1.StepSpec{Name: recipe.StepDist, Command: "kiln_dist=" + shellquote.Join(release.GetDistCommand()) + "\n" + distScript}
	steps = steps[:max(0, building)]
	if system := buildsystem.Named(job.Spec.GetSystem()); len(steps) == 0 && release.GetDistCommand() == system.DistCommand { // The job only packages.
		steps = []*kilnv1.StepSpec{{Name: recipe.StepAutogen, Implied: true}, {Name: recipe.StepConfigure, Implied: true}}
	}
	steps = append(steps, dist)
	job.Spec.Steps, job.Spec.Artifacts, job.Spec.Expect, job.Spec.Publish = steps, []string{distDir}, nil, nil
	job.Optional = false
	return []recipe.Job{job}
}

// forProof builds as someone would who has only the tarball: with no git, and with no autogen if it brings a configure.
func forProof(jobs []recipe.Job, hasConfigure bool) []recipe.Job {
	for i, job := range jobs {
		job.Spec.FullHistory, job.Spec.Publish, jobs[i].Optional = false, nil, false
		if hasConfigure && job.Spec.GetSystem() == recipe.Autotools {
			job.Spec.Steps = without(job.Spec.GetSteps(), recipe.StepAutogen)
		}
	}
	return jobs
}
