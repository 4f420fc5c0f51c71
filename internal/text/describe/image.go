package describe

import (
	"fmt"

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
func IsEmulated(j *kilnv1.Job) bool { return j.GetRequirements().GetEmulated() }

// RunsOn returns a job's architecture, like "ppc64le" or "emulated ppc64le".
func RunsOn(j *kilnv1.Job) string {
	if IsEmulated(j) {
		return "emulated " + Arch(j)
	}
	return Arch(j)
}
