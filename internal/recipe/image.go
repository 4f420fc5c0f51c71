package recipe

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"go.yaml.in/yaml/v4"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// container is the image that a target runs in, and what is added to that.
type container struct {
	image               choice
	packages, provision []string
	emulate             bool
}

// NoImage takes the place of an image, and stands for the node's own system.
const NoImage = "none"

// ImageSteps returns the steps that add to a job's image, in their order.
func ImageSteps(spec *kilnv1.JobSpec) (steps []string) {
	if len(spec.GetPackages()) > 0 {
		steps = append(steps, StepPackages)
	}
	if len(spec.GetProvision()) > 0 {
		steps = append(steps, StepProvision)
	}
	return steps
}

// IsImageFile reports whether an image is a file on the submitter's disk, and not in a registry.
func IsImageFile(image string) bool {
	return strings.IndexAny(image, "./~") == 0 || !strings.Contains(image, ":") && slices.Contains([]string{".sif", ".tar", ".oci"}, path.Ext(image))
}

// ParseImage checks an image's reference or path. It drops the prefixes that Apptainer and Skopeo want, such as docker://.
func ParseImage(text string) (string, error) {
	const longest = 500
	image := strings.TrimPrefix(strings.TrimSpace(text), "docker://")
	if file, isArchive := strings.CutPrefix(image, "oci-archive:"); isArchive && IsImageFile(file) {
		image = file
	} else if isArchive {
		image = "./" + file
	}
	if len(image) <= longest && IsImageFile(image) {
		return image, nil
	}
	if _, err := name.ParseReference(image); err != nil || len(image) > longest || strings.Contains(image, "://") {
		return "", fmt.Errorf("%.120q is not an image; write one like debian:12 or nvcr.io/nvidia/cuda:12.4.1-devel-rockylinux8, in lower case, or a file like ./base.sif", text)
	}
	return image, nil
}

func (s *settings) readImage(p pair) error {
	nodes, err := items(p)
	var images []string
	for _, node := range nodes {
		image, err := ParseImage(node.Value)
		if err != nil {
			return at(node, "image: %v", err)
		}
		images = append(images, image)
	}
	s.image = choice{values: images, isList: p.value.Kind == yaml.SequenceNode}
	return err
}

// leaveImage drops the additions to an inherited image, if none takes its place.
func (s *settings) leaveImage(replacement []string) {
	if len(s.image.values) > 0 && slices.Equal(replacement, []string{NoImage}) {
		s.packages, s.provision = nil, nil
	}
}

func (s *settings) applyImage(j *Job, image string) {
	if image != NoImage {
		j.Image = &kilnv1.JobImage{Reference: image, MayEmulate: s.emulate}
		j.Requirements.InImage, j.Requirements.Capabilities = true, append(j.Requirements.Capabilities, kilnv1.CapImages)
	}
}

// packagePattern allows versions and globs, and nothing that a package manager would take for an option.
var packagePattern = regexp.MustCompile(`^[\w@/][\w@/+.:~=<>*()-]*$`)

func checkPackage(name string) error {
	if !packagePattern.MatchString(name) {
		return fmt.Errorf("%.120q is not the name of a package; put other commands under provision", name)
	}
	return nil
}

func (s *settings) readPackages(p pair) error {
	nodes, err := names(p)
	for _, node := range nodes {
		if err := checkPackage(node.Value); err != nil {
			return at(node, "packages: %v", err)
		}
	}
	s.packages = append(s.packages, values(nodes)...)
	return err
}

func (s *settings) readProvision(p pair) error {
	lines, err := items(p)
	s.provision = values(lines)
	return err
}

func (s *settings) overrideContainer(o *kilnv1.Overrides) error {
	var images []string
	for _, text := range o.GetImages() {
		image, err := ParseImage(text)
		if err != nil {
			return &Error{Cause: "--image: " + err.Error()}
		}
		if !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	if len(images) > 0 {
		s.leaveImage(images)
		s.image = choice{values: images, isList: len(images) > 1}
	}
	for _, name := range o.GetPackages() {
		if err := checkPackage(name); err != nil {
			return &Error{Cause: "--package: " + err.Error()}
		}
	}
	s.packages, s.emulate = append(s.packages, o.GetPackages()...), s.emulate || o.GetEmulate()
	return nil
}

// checkContainer refuses the keys that make no sense with a target's image, or without one.
func (s *settings) checkContainer(file, target string) error {
	refuse := func(format string, args ...any) error {
		return &Error{File: file, Cause: "target " + target + ": " + fmt.Sprintf(format, args...)}
	}
	hasCommand := func(step string) bool { _, defined := s.commands[step]; return defined }
	onNode := len(s.image.values) == 0 || slices.Contains(s.image.values, NoImage)
	inImage := slices.ContainsFunc(s.image.values, func(image string) bool { return image != NoImage })
	remedy := "add a line like 'image: debian:12', or give --image"
	if inImage {
		remedy = "give 'image: none' a target of its own"
	}
	switch {
	case onNode && len(s.packages) > 0:
		return refuse("packages go into an image, never onto a node; %s", remedy)
	case onNode && len(s.provision) > 0:
		return refuse("provision changes an image, never a node; %s", remedy)
	case inImage && len(s.modules) > 0:
		return refuse("modules are the node's, and an image does not have them; load the image's own under setup")
	case len(s.packages) > 0 && hasCommand(StepPackages), len(s.provision) > 0 && hasCommand(StepProvision):
		return refuse("packages and provision are the steps that add to the image; give your command another name")
	}
	return nil
}

var unfitForLabel = regexp.MustCompile(`[^\pL\pN_.-]+`)

// imageLabel returns an image's part of a job's name, which is also used for directories and files.
func (s *settings) imageLabel(image string) string {
	short := shortImageLabel(image)
	if slices.ContainsFunc(s.image.values, func(other string) bool { return other != image && shortImageLabel(other) == short }) {
		return longImageLabel(image)
	}
	return short
}

func shortImageLabel(image string) string {
	return longImageLabel(image[strings.LastIndex(image, "/")+1:])
}

func longImageLabel(image string) string {
	const shownDigits = 12
	if reference, digest, isPinned := strings.Cut(image, "@sha256:"); isPinned {
		image = reference + "-" + digest[:min(len(digest), shownDigits)]
	}
	return strings.Trim(unfitForLabel.ReplaceAllString(image, "-"), ".-")
}

// SameImage reports whether two jobs name the same image, or none. A file goes by its name, since two recipes reach it by other paths.
func SameImage(a, b Job) bool { return imageEntry(a) == imageEntry(b) }

func imageEntry(job Job) string {
	image := job.Image.GetReference()
	if IsImageFile(image) {
		return path.Base(image)
	}
	return cmp.Or(image, NoImage)
}
