package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PlacedImage is an image of the coordinator, with the names of the nodes that have unpacked it.
type PlacedImage struct {
	*kilnv1.Image
	Nodes []string
}

// PlaceImages says which of the nodes have each image.
func PlaceImages(images []*kilnv1.Image, nodes []*kilnv1.Node) []PlacedImage {
	holders := map[string][]string{}
	for _, node := range nodes {
		for _, image := range node.GetMachine().GetImages() {
			holders[string(image.GetId())] = append(holders[string(image.GetId())], node.GetName())
		}
	}
	placed := make([]PlacedImage, len(images))
	for i, image := range images {
		placed[i] = PlacedImage{image, holders[string(image.GetId())]}
	}
	return placed
}

// Digest returns the registry's digest for the image, or for the one that it was derived from.
func (i PlacedImage) Digest() string {
	if names := i.GetNames(); len(names) > 0 {
		return names[0].GetDigest()
	}
	return ""
}

// ImageID returns enough of an image's id to name it.
func ImageID(id []byte) string { return fmt.Sprintf("%.6x", id) }

// IsEmulated reports whether a job runs under qemu-user.
func IsEmulated(j *kilnv1.Job) bool { return len(EmulatedArches(j)) > 0 }

// EmulatedArches returns the architectures that a job, or the nodes of a run, have under emulation.
func EmulatedArches(j *kilnv1.Job) (arches []string) {
	for _, wanted := range requirementsOf(j) {
		if wanted.GetEmulated() {
			arches = append(arches, wanted.GetArch())
		}
	}
	return arches
}

func requirementsOf(j *kilnv1.Job) []*kilnv1.Requirements {
	all := []*kilnv1.Requirements{j.GetRequirements()}
	for _, group := range j.GetRun().GetGroups() {
		all = append(all, group.GetRequirements())
	}
	return all
}

// Nodes names the nodes of an attempt. Only a run has more than one.
func Nodes(attempt *kilnv1.Attempt) string {
	const mostNamed = 4
	return prose.FirstFew(attempt.NodeNames(), mostNamed, ", ")
}

// RunsOn returns a job's architecture, like "ppc64le" or "emulated ppc64le".
func RunsOn(j *kilnv1.Job) string {
	if j.GetRun() != nil {
		var arches []string
		for _, group := range j.GetRun().GetGroups() {
			if arch := RunsOn(&kilnv1.Job{Requirements: group.GetRequirements()}); arch != "" && !slices.Contains(arches, arch) {
				arches = append(arches, arch)
			}
		}
		return strings.Join(arches, " and ")
	}
	if IsEmulated(j) {
		return "emulated " + Arch(j)
	}
	return Arch(j)
}
