package lab

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ImageCommand is 'kiln image'.
func ImageCommand(a *app.App) *cobra.Command {
	return cmdline.Parent("image", "See and manage the container images that the farm holds", "  kiln image ls\n  kiln image pull rockylinux:8",
		&cobra.Command{
			Use: "ls", Short: "List the images, and the nodes that have unpacked them", Example: "  kiln image ls",
			Args: cmdline.Takes(), RunE: a.RunOnFarm(listImages),
		},
		pullCommand(a),
		&cobra.Command{
			Use: "rm IMAGE", Short: "Remove an image, with all that was added to it", Example: "  kiln image rm rockylinux:8\n  kiln image rm 3f2a9c01d7e4",
			Long: `Remove an image from the coordinator, with all that packages and provision have added to it. IMAGE is a reference,
or an ID from 'kiln image ls'. The next build that needs the image makes it again. It needs the role releaser.`,
			Args: cmdline.Takes("IMAGE"), RunE: a.RunOnFarm(removeImage),
		},
	)
}

func listImages(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListImages(ctx, &kilnv1.ListImagesRequest{})
	if err != nil {
		return err
	}
	return showImages(ctx, a, reply.GetImages())
}

func showImages(ctx context.Context, a *app.App, images []*kilnv1.Image) error {
	nodes, err := a.Farm.ListNodes(ctx, &kilnv1.ListNodesRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, describe.PlaceImages(images, nodes.GetNodes()), view.OfImage, "No images. A build with --image gets one.", view.Images)
}

func pullCommand(a *app.App) *cobra.Command {
	request := &kilnv1.PullImageRequest{}
	command := &cobra.Command{
		Use: "pull IMAGE", Short: "Have the coordinator fetch an image before a build needs it", Example: "  kiln image pull debian:12 --arch ppc64le",
		Args: cmdline.Takes("IMAGE"),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) (err error) {
			if request.Reference, err = recipe.ParseImage(args[0]); err != nil {
				return exit.AsUsage(err)
			} else if recipe.IsImageFile(request.GetReference()) {
				return exit.Usagef("%s is a file, and only a registry's image can be pulled; 'kiln build --image' sends a file", args[0])
			}
			meter := follow.NewTransferMeter(a.Status)
			images, err := a.Farm.Pull(ctx, request, meter.Update)
			if meter.Clear(); err != nil {
				return err
			}
			return showImages(ctx, a, images)
		}),
	}
	command.Flags().StringSliceVar(&request.Arches, "arch", nil, "pull it for `ARCH`; may be repeated (default: those of the farm's nodes)")
	complete.Flag(command, "arch", complete.Arches)
	return command
}

func removeImage(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.RemoveImage(ctx, &kilnv1.RemoveImageRequest{Reference: args[0]})
	if err != nil {
		return err
	}
	removed := view.Each(describe.PlaceImages(reply.GetImages(), nil), view.OfImage)
	return app.Output(a, removed, func() {
		for _, image := range reply.GetImages() {
			a.Out.Linef("Removed %s (%s, %s).", describe.ImageID(image.GetId()), image.Title(), image.GetArch())
		}
	})
}
