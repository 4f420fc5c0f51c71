package releases

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/intake"
)

// publishedBy returns the directory of the files that a job's recipe has named under publish.
func (d *driver) publishedBy(job *kilnv1.Job) (blob.Digest, tree.Dir, error) {
	artifacts, _ := blob.Parse(job.LastAttempt().GetResult().GetArtifactTree()) // None is an empty tree.
	return d.dirAt(artifacts, kilnv1.PublishDir)
}

func isInstallable(file tree.Entry) bool {
	return path.Ext(file.Name) == ".deb" || path.Ext(file.Name) == ".rpm" && !strings.HasSuffix(file.Name, "src.rpm")
}

// provePackages queues a build for each job that has made packages in an image. It installs them in that image, and audits them.
func (d *driver) provePackages(ctx context.Context, o *outcome) (proofs []awaited, _ error) {
	r := d.release
	o.packageProofs = make([]*kilnv1.Build, len(o.main.GetJobs()))
	for i, job := range passedJobs(o.main) {
		dir, files, err := d.publishedBy(job)
		if err != nil {
			return nil, err
		} else if !slices.ContainsFunc(files, isInstallable) {
			continue
		}
		at := slices.IndexFunc(r.GetPackageProofs(), func(proof *kilnv1.PackageProof) bool { return proof.GetJob() == job.GetName() })
		if at < 0 {
			at, r.PackageProofs = len(r.GetPackageProofs()), append(r.PackageProofs, &kilnv1.PackageProof{Job: job.GetName()})
		}
		proof := r.GetPackageProofs()[at]
		if job.GetImage() != nil {
			err = d.derive(ctx, &proof.BuildId, fmt.Sprint(attest.ForPackages, "-", i), intake.Derivation{Source: &kilnv1.Source{Tree: dir[:]}, WithoutUses: true,
				Adjust: func(jobs []recipe.Job) []recipe.Job { return forPackages(jobs, job.GetName()) }})
		}
		if err != nil {
			return nil, err
		}
		proofs = append(proofs, awaited{proof.GetBuildId(), "installing the packages", &o.packageProofs[i]})
	}
	return proofs, nil
}

var (
	//go:embed install-packages.sh
	installPackagesScript string
	//go:embed stage-packages.sh
	stagePackagesScript string
)

// forPackages keeps nothing of a job but its image and architecture. A package that needs more must say so itself.
func forPackages(jobs []recipe.Job, name string) []recipe.Job {
	job := jobs[slices.IndexFunc(jobs, func(j recipe.Job) bool { return j.Name == name })]
	driver := []string{"libcuda.so*", "libnvidia-*"} // A host brings these into a container.
	job.Spec = &kilnv1.JobSpec{RecipeName: job.Spec.GetRecipeName(), System: recipe.Make, Prefix: "/", Clean: true, Timeout: job.Spec.GetTimeout(),
		Provision: []string{installPackagesScript}, AuditAllow: slices.Concat(job.Spec.GetAuditAllow(), driver),
		Steps: []*kilnv1.StepSpec{{Name: recipe.StepInstall, Command: stagePackagesScript}, {Name: recipe.StepAudit}}}
	wanted := job.Requirements
	job.Optional, job.Requirements = false, &kilnv1.Requirements{Arch: wanted.GetArch(), Labels: wanted.GetLabels(), Node: wanted.GetNode(),
		InImage: true, Capabilities: []string{kilnv1.CapImages}}
	return []recipe.Job{job}
}

// addPublished adds the files that the jobs have named under publish. If a name is not unique, each such file gets its job's name in front.
func (p *packing) addPublished(jobs []*kilnv1.Job) error {
	counts, files := map[string]int{strings.ToLower(sumsFile): 1}, make([]tree.Dir, len(jobs))
	for _, file := range p.files {
		counts[strings.ToLower(file.GetName())]++
	}
	for i, job := range jobs {
		var err error
		if _, files[i], err = p.publishedBy(job); err != nil {
			return err
		}
		for _, file := range files[i] {
			counts[strings.ToLower(portableName(file.Name))]++
		}
	}
	for i, job := range jobs {
		for _, file := range files[i] {
			name := portableName(file.Name)
			if strings.HasSuffix(name, attest.Extension) {
				return failed("%s publishes %s, which would be taken for the release's provenance; rename it", job.GetName(), name)
			} else if counts[strings.ToLower(name)] > 1 || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "-") {
				name = portableName(job.GetName()) + "-" + name
			}
			err := p.add(&kilnv1.ReleaseFile{Name: name, Job: job.GetName(), Target: job.GetTarget()}, func(w io.Writer) error {
				return blob.Copy(w, p.Content.Blobs, file.Digest)
			})
			if err != nil {
				return err
			}
			p.published[job.GetName()] = append(p.published[job.GetName()], name)
		}
	}
	return nil
}
