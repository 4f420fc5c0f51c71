package view

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Image is an image of the coordinator in JSON.
type Image struct {
	ID string `json:"id"`
	// Names are references with their digests.
	Names []string `json:"names"`
	// Added are the steps that have added to the named image.
	Added  []string  `json:"added"`
	Arch   string    `json:"arch"`
	OS     string    `json:"os,omitempty"`
	Bytes  int64     `json:"bytes"`
	UsedAt time.Time `json:"used_at"`
	Nodes  []string  `json:"nodes"`
}

// OfImage converts an image.
func OfImage(i describe.PlacedImage) Image {
	return Image{hex.EncodeToString(i.GetId()), Each(i.GetNames(), (*kilnv1.ImageName).Pinned), append([]string{}, i.GetSteps()...),
		i.GetArch(), i.GetContents().GetOs(), i.Size(), timeOf(i.GetUsedAt()), append([]string{}, i.Nodes...)}
}

// NodeImage is an image that a node has unpacked, in JSON.
type NodeImage struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Arch  string `json:"arch"`
	Bytes int64  `json:"bytes"`
}

func ofNodeImage(i *kilnv1.NodeImage) NodeImage {
	return NodeImage{hex.EncodeToString(i.GetId()), i.GetTitle(), i.GetArch(), i.GetBytes()}
}

// Images writes a row for each image.
func Images(out *term.Stream, images []describe.PlacedImage) {
	out.Table([]string{"ID", "IMAGE", "DIGEST", "ARCH", "SIZE", "USED", "NODES"}, Each(images, func(i describe.PlacedImage) []string {
		return []string{describe.ImageID(i.GetId()), i.Title(), fmt.Sprintf("%.19s", i.Digest()), i.GetArch(), humanize.IBytes(uint64(i.Size())),
			humanize.Time(i.GetUsedAt().AsTime()), prose.FirstFew(i.Nodes, 4, ", ")}
	}))
}

func nodeImages(out *term.Stream, images []*kilnv1.NodeImage) {
	if len(images) > 0 {
		out.Linef("\nImages")
		indented(out, Each(images, func(i *kilnv1.NodeImage) []string {
			return []string{describe.ImageID(i.GetId()), i.GetTitle(), i.GetArch(), humanize.IBytes(uint64(i.GetBytes()))}
		}))
	}
}
