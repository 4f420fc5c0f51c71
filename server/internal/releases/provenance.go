package releases

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// treeAlgorithm is the name, among in-toto's digests, of the one that docs/api.md defines.
const treeAlgorithm = "kilnTree"

func (p *packing) provenance(o *outcome) (*attest.Provenance, error) {
	r := p.release
	overrides, err := protojson.Marshal(r.GetOverrides())
	provenance := &attest.Provenance{
		Request: attest.Request{Release: r.GetName(), Commit: r.GetCommit(), Tree: hex.EncodeToString(o.source.GetTree()), Overrides: overrides, Reproduce: r.GetReproduce(),
			Recipe: attest.Recipe{Name: r.GetRecipeName(), Revision: r.GetRecipeRevision(), SHA256: hex.EncodeToString(r.GetRecipeSha256())}},
		Record:  attest.Record{Releaser: r.GetOwner(), SourceDateEpoch: p.date.Unix(), Skipped: []attest.Skipped{}},
		Inputs:  sourceInputs(o.source),
		Builder: builderID(p.Address), KilnVersion: buildinfo.Version(),
		Invocation: fmt.Sprint(r.GetBuildId()), Started: r.GetCreatedAt().AsTime(), Finished: time.Now(),
	}
	for _, file := range p.files {
		provenance.Files = append(provenance.Files, attest.File{Name: file.GetName(), SHA256: hex.EncodeToString(file.GetSha256())})
	}
	for _, skipped := range r.GetSkipped() {
		provenance.Skipped = append(provenance.Skipped, attest.Skipped{Name: skipped.GetJob(), Reason: skipped.GetReason()})
	}
	err = cmp.Or(err,
		p.addJobs(provenance, o.main, attest.ForRelease, p.tarballOf),
		p.addJobs(provenance, o.dist, attest.ForDist, func(*kilnv1.Job) string { return o.tarball.name }),
		p.addJobs(provenance, o.proof, attest.ForProof, noFile),
		p.addJobs(provenance, o.second, attest.ForReproduction, noFile))
	for _, proof := range o.packageProofs {
		err = cmp.Or(err, p.addJobs(provenance, proof, attest.ForPackages, noFile))
	}
	return provenance, err
}

func noFile(*kilnv1.Job) string { return "" }

// builderID keeps the path of a local farm's socket out of what is published.
func builderID(address string) string {
	if transport.IsUnix(address) {
		address = "local"
	}
	return (&url.URL{Scheme: "kiln", Host: address}).String()
}

func sourceInputs(source *kilnv1.Source) (inputs []attest.Input) {
	for _, repository := range source.GetRepositories() {
		input := attest.Input{Name: text("submodule " + string(repository.GetPath())), Digest: map[string]string{"gitCommit": repository.GetCommit()}}
		if len(repository.GetPath()) == 0 {
			input.Name, input.Digest[treeAlgorithm] = "source", hex.EncodeToString(source.GetTree())
		}
		inputs = append(inputs, input)
	}
	return inputs
}

func (p *packing) addJobs(provenance *attest.Provenance, build *kilnv1.Build, purpose string, fileOf func(*kilnv1.Job) string) error {
	for _, job := range passedJobs(build) {
		entry, err := p.describeJob(build, job)
		if err != nil {
			return err
		}
		entry.Purpose, entry.File = purpose, fileOf(job)
		if purpose == attest.ForRelease {
			entry.Published = p.published[job.GetName()]
		}
		entry.Relocations = p.relocations[entry.File]
		provenance.Jobs = append(provenance.Jobs, entry)
		if image := entry.Image; image != nil {
			input := attest.Input{Name: "image " + image.Reference, Digest: map[string]string{"sha256": strings.TrimPrefix(image.Digest, "sha256:")}}
			if !slices.ContainsFunc(provenance.Inputs, func(i attest.Input) bool { return maps.Equal(i.Digest, input.Digest) }) {
				provenance.Inputs = append(provenance.Inputs, input)
			}
		}
		for _, use := range entry.Uses {
			if !slices.ContainsFunc(provenance.Inputs, func(i attest.Input) bool { return i.Digest[treeAlgorithm] == use.Tree }) {
				provenance.Inputs = append(provenance.Inputs, attest.Input{Name: "uses " + use.Name, Digest: map[string]string{treeAlgorithm: use.Tree}})
			}
		}
	}
	return nil
}

func (p *packing) describeJob(build *kilnv1.Build, job *kilnv1.Job) (attest.Job, error) {
	spec, err := p.Store.Spec(build.GetId(), job.GetTarget())
	attempt, result := job.LastAttempt(), job.LastAttempt().GetResult()
	entry := attest.Job{Name: job.GetName(), Build: fmt.Sprint(build.GetId()), Node: attempt.GetNode(), Arch: attempt.GetArch(),
		Toolchain: packages(result.GetToolchain()...), SDKs: packages(result.GetSdks()...),
		Modules: spec.GetModules(), Repairs: append([]string{}, result.GetRepairs()...), Uses: []attest.Use{}}
	if image := job.GetImage(); image != nil {
		entry.Image = &attest.Image{Reference: image.GetReference(), Digest: image.GetDigest(), Packages: spec.GetPackages(), Emulated: isEmulated(job)}
		for _, layer := range result.GetAddedLayers() {
			entry.Image.AddedLayers = append(entry.Image.AddedLayers, "sha256:"+hex.EncodeToString(layer))
		}
	}
	if chosen := schedule.NewNeed(job.GetRequirements()).Compiler(&kilnv1.Machine{Tools: result.GetToolchain()}); chosen != nil {
		entry.Compiler = &packages(chosen)[0]
	}
	for _, use := range job.GetUses() {
		described, useErr := p.describeUse(use)
		entry.Uses, err = append(entry.Uses, described), cmp.Or(err, useErr)
	}
	return entry, err
}

func (p *packing) describeUse(use *kilnv1.Use) (attest.Use, error) {
	used, err := p.Farm.Build(use.GetBuildId())
	described := attest.Use{Name: use.GetName(), Build: fmt.Sprint(used.GetId()), Job: use.GetJob(), Commit: used.GetCommit(), Tree: hex.EncodeToString(use.GetInstalledTree())}
	if i := slices.IndexFunc(used.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == use.GetJob() }); i >= 0 {
		described.Repairs = used.GetJobs()[i].LastAttempt().GetResult().GetRepairs()
	}
	return described, err
}

type packaged interface {
	GetName() string
	GetVersion() string
	GetPath() string
}

func packages[P packaged](all ...P) []attest.Package {
	described := []attest.Package{}
	for _, p := range all {
		described = append(described, attest.Package{Name: p.GetName(), Version: p.GetVersion(), Path: p.GetPath()})
	}
	return described
}
