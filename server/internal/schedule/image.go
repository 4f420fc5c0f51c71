package schedule

import (
	"fmt"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// needsFromNode reports whether the node must have an SDK that the job requires. An image may have it instead.
func (n Need) needsFromNode(sdk string) bool {
	return !n.wanted.GetInImage() || slices.Contains(n.wanted.GetNodeSdks(), sdk)
}

func (n Need) archObstacle(machine *kilnv1.Machine) func() string {
	switch arch := n.wanted.GetArch(); {
	case n.wanted.GetEmulated() && !slices.Contains(machine.GetEmulates(), arch):
		return func() string { return "cannot emulate " + arch + ", which takes the package qemu-user-static" }
	case !n.wanted.GetEmulated() && arch != "" && arch != machine.GetArch():
		return func() string { return "is " + machine.GetArch() }
	}
	return nil
}

func asMachine(contents *kilnv1.ImageContents) *kilnv1.Machine {
	return &kilnv1.Machine{Tools: contents.GetTools(), Sdks: contents.GetSdks()}
}

// LackedBy returns the names of the required SDKs that an image lacks, and that the node must therefore have.
// If no node can make up for what the image lacks, it returns an error.
func (n Need) LackedBy(image *kilnv1.Image) (sdks []string, _ error) {
	inside := asMachine(image.GetContents())
	if wanted := n.wanted.GetCompiler(); wanted != nil && n.Compiler(inside) == nil {
		return nil, fmt.Errorf("it needs %s, and the image %s %s; add the compiler under packages",
			describeSoftware(wanted), image.Title(), describeOffer(wanted.GetName(), compilersOf(wanted.GetName(), inside)))
	}
	for i, wanted := range n.wanted.GetSdks() {
		if n.sdk(i, inside) != nil {
			continue
		} else if n.wanted.GetEmulated() {
			return nil, fmt.Errorf("it needs %s, and the image %s %s; an emulated job cannot use a node's SDK, so add it to the image",
				describeSoftware(wanted), image.Title(), describeOffer(wanted.GetName(), sdksNamed(wanted.GetName(), inside)))
		}
		sdks = append(sdks, wanted.GetName())
	}
	return sdks, nil
}

// Choose returns the compiler and the SDKs for a job in an image, on a machine that has what the image lacks.
func (n Need) Choose(image *kilnv1.Image, machine *kilnv1.Machine) *kilnv1.ReadyImage {
	inside := asMachine(image.GetContents())
	ready := &kilnv1.ReadyImage{Sdks: n.SDKs(inside), Compiler: n.Compiler(inside)}
	for i, sdk := range ready.GetSdks() {
		if sdk == nil {
			ready.Sdks[i] = n.sdk(i, machine)
		}
	}
	return ready
}

// hasImage reports whether a node has unpacked an image.
func (n *node) hasImage(id string) bool {
	return id != "" && slices.ContainsFunc(n.machine.GetImages(), func(image *kilnv1.NodeImage) bool {
		return string(image.GetId()) == id || string(image.GetBase()) == id
	})
}
