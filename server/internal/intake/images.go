package intake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/store"
)

// imagePlan finds the image of each job of one build.
type imagePlan struct {
	intake *Intake
	// sent are the files that came with the request.
	sent []*kilnv1.ImageFile
	// found has what each distinct image of the jobs has turned out to be.
	found map[imageKey]*namedImage
	// toPull has the registry's name for the image of each job, by the job's name.
	toPull map[string]*kilnv1.ImageName
}

// namedImage is what a reference means. It is in a registry, or else held already, as a file's images are.
type namedImage struct {
	inRegistry *kilnv1.ImageName
	held       map[string]*kilnv1.Image // by architecture
}

// planImages fixes each job's digest and architecture, and decides which jobs are emulated. It downloads no layer.
func (in *Intake) planImages(ctx context.Context, jobs []recipe.Job, request *kilnv1.SubmitBuildRequest) (*imagePlan, error) {
	const lookupsAtOnce = 8
	p := &imagePlan{in, request.GetImageFiles(), map[imageKey]*namedImage{}, map[string]*kilnv1.ImageName{}}
	var lookups errgroup.Group
	lookups.SetLimit(lookupsAtOnce)
	for _, j := range jobs {
		if key := keyOf(j.Image); j.Image != nil && p.found[key] == nil {
			named := &namedImage{}
			p.found[key] = named
			lookups.Go(func() error { return p.lookUp(ctx, j.Image, named) })
		}
	}
	err := lookups.Wait()
	for i := 0; i < len(jobs) && err == nil; i++ {
		if jobs[i].Image != nil {
			err = p.settle(&jobs[i], request.GetPreferredArch())
		}
	}
	return p, err
}

// imageKey has no digest and no id for a new job, whose image is yet to be looked up.
type imageKey struct{ reference, digest, id string }

func keyOf(image *kilnv1.JobImage) imageKey {
	return imageKey{image.GetReference(), image.GetDigest(), string(image.GetId())}
}

func (p *imagePlan) lookUp(ctx context.Context, wanted *kilnv1.JobImage, named *namedImage) (err error) {
	all, reference := p.intake.Images, wanted.GetReference()
	sent := slices.IndexFunc(p.sent, func(file *kilnv1.ImageFile) bool { return file.GetPath() == reference })
	switch held := all.Use(wanted.GetId()); {
	case held != nil: // The job repeats an earlier one.
		named.held = map[string]*kilnv1.Image{held.GetArch(): held}
	case !recipe.IsImageFile(reference):
		named.inRegistry, err = all.Resolve(ctx, wanted.Pinned())
	case sent >= 0:
		named.held, err = all.AddFile(p.sent[sent])
	case wanted.GetDigest() != "":
		return refusal.New(refusal.Unfit, "the image %s is no longer kept; run 'kiln build' again", reference)
	default:
		return refusal.New(refusal.Invalid, "the image %s is a file, and a stored recipe cannot name one of yours; push it to a registry, or give --image", reference)
	}
	return err
}

func (n *namedImage) arches() []string {
	if n.inRegistry != nil {
		return n.inRegistry.GetArches()
	}
	return slices.Sorted(maps.Keys(n.held))
}

// settle chooses among the architectures of a job's image. A real node comes before emulation, and the client's architecture before others.
func (p *imagePlan) settle(j *recipe.Job, preferredArch string) error {
	named := p.found[keyOf(j.Image)]
	arches := slices.Clone(named.arches())
	if arch := j.Requirements.GetArch(); arch != "" && !slices.Contains(arches, arch) {
		return refusal.New(refusal.Invalid, "%s is for %s, and the image %s is only for %s; choose an image that has both",
			j.Name, arch, j.Image.GetReference(), strings.Join(arches, " and "))
	} else if arch != "" {
		arches = []string{arch}
	} else if i := slices.Index(arches, preferredArch); i >= 0 {
		arches[0], arches[i] = arches[i], arches[0]
	}
	var choices []*kilnv1.Requirements
	for _, emulated := range []bool{false, true} {
		for _, arch := range arches {
			choice := proto.CloneOf(j.Requirements)
			choice.Arch, choice.Emulated, choice.NodeSdks = arch, emulated, nil
			if !emulated || j.Image.GetMayEmulate() && mayBeEmulated(choice) {
				choices = append(choices, choice)
			}
		}
	}
	fitting := slices.IndexFunc(choices, func(choice *kilnv1.Requirements) bool { return p.intake.Queue.MissingHardware(choice) == "" })
	if fitting < 0 { // The last resort's obstacle is the one to report.
		fitting = len(choices) - len(arches)
	}
	j.Requirements, j.Image = choices[fitting], proto.CloneOf(j.Image)
	if held := named.held[j.Requirements.GetArch()]; held != nil {
		j.Image.Id, j.Image.Digest = held.GetId(), cmp.Or(j.Image.GetDigest(), "sha256:"+blob.Digest(held.GetId()).String())
		return nil
	}
	j.Image.Digest, j.Image.Id = named.inRegistry.GetDigest(), p.intake.Images.Held(named.inRegistry, j.Requirements.GetArch()).GetId()
	p.toPull[j.Name] = named.inRegistry
	return nil
}

// mayBeEmulated is false for a job with devices, since qemu-user does not pass their drivers' calls on.
func mayBeEmulated(r *kilnv1.Requirements) bool { return r.GetGpus() == 0 && r.GetRdmaDevices() == 0 }

// emulationHint tells of emulation, if that would let a job run for which there is no node.
func (in *Intake) emulationHint(record *kilnv1.Job) string {
	emulated := proto.CloneOf(record.GetRequirements())
	emulated.InImage, emulated.Emulated, emulated.NodeSdks = true, true, nil
	switch {
	case record.GetRequirements().GetEmulated() || !mayBeEmulated(emulated) || in.Queue.MissingHardware(emulated) != "":
		return ""
	case record.GetImage() == nil:
		return ". With --image and --emulate it can run under qemu-user"
	}
	return ". With --emulate it runs under qemu-user"
}

// requireLackingSDKs has the node provide the SDKs that a job's image is known to lack. It returns why the job cannot run, or "".
// The first job in an image finds that out on its node instead.
func (in *Intake) requireLackingSDKs(record *kilnv1.Job, additions images.Additions) string {
	wanted := record.GetRequirements()
	if record.GetImage() == nil || len(wanted.GetSdks()) == 0 && wanted.GetCompiler() == nil {
		return ""
	}
	base := in.Images.Use(record.GetImage().GetId())
	if base == nil {
		return ""
	}
	image, nextStep := in.Images.Furthest(base, additions)
	if nextStep != "" || image.GetContents() == nil {
		return ""
	}
	var err error
	if wanted.NodeSdks, err = schedule.NewNeed(wanted).LackedBy(image); err != nil {
		return err.Error()
	}
	return ""
}

// pull gets the images of the jobs that will run, and gives those jobs their ids.
func (p *imagePlan) pull(ctx context.Context, planned store.NewBuild, reportProgress bool) error {
	var pulls []*images.Pull
	var waiting []*kilnv1.Job
	for _, record := range planned.Jobs {
		if name := p.toPull[record.GetName()]; name != nil && record.GetState() == kilnv1.State_STATE_QUEUED {
			pulls, waiting = append(pulls, p.intake.Images.Pull(name, record.GetRequirements().GetArch())), append(waiting, record)
		}
	}
	if err := images.Await(ctx, pulls, reportProgress); err != nil {
		return err
	}
	for i, record := range waiting {
		record.Image.Id = pulls[i].Image().GetId()
	}
	return nil
}
