// Package release has the commands that make, fetch and verify releases.
package release

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/attest"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Command is 'kiln release'.
func Command(a *app.App) *cobra.Command {
	names := complete.FromFarm(a, complete.ReleaseNames)
	return cmdline.Parent("release", "Make and fetch signed releases", "  kiln release create ucx-1.18.0 --ref v1.18.0 --reproduce\n  kiln release get ucx-1.18.0",
		releaseCreateCommand(a),
		&cobra.Command{Use: "ls", Short: "List the releases, the newest first", Example: "  kiln release ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listReleases)},
		&cobra.Command{
			Use: "show NAME", Short: "Show a release, with its builds and files", Example: "  kiln release show ucx-1.18.0",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(showRelease),
		},
		releaseWaitCommand(a),
		&cobra.Command{
			Use: "cancel NAME", Short: "Give up a release that is under way", Example: "  kiln release cancel ucx-1.18.0",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(cancelRelease),
		},
		releaseGetCommand(a),
		&cobra.Command{
			Use: "key", Short: "Print the public key that verifies this farm's releases", Example: "  kiln release key >farm.pub",
			Args: cmdline.Takes(), RunE: a.RunOnFarm(printReleaseKey),
		},
	)
}

func listReleases(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListReleases(ctx, &kilnv1.ListReleasesRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetReleases(), view.OfRelease, "No releases. 'kiln release create NAME' makes one.", view.Releases)
}

func showRelease(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.GetRelease(ctx, &kilnv1.GetReleaseRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfRelease(reply.GetRelease()), func() { view.ReleaseDetails(a.Out, reply.GetRelease()) })
}

func cancelRelease(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.CancelRelease(ctx, &kilnv1.CancelReleaseRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfRelease(reply.GetRelease()), func() { view.ReleaseVerdict(a.Out, reply.GetRelease()) })
}

func printReleaseKey(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.GetReleaseKey(ctx, &kilnv1.GetReleaseKeyRequest{})
	if err != nil {
		return err
	}
	key, err := attest.ParsePublicKey([]byte(reply.GetPublicKey()))
	if err != nil {
		return fmt.Errorf("the coordinator's key: %w", err)
	}
	return app.Output(a, view.ReleaseKey{ID: key.Fingerprint(), PEM: string(key.PEM())}, func() {
		a.Status.Linef("Its fingerprint is %s.", key.Fingerprint())
		fmt.Fprintf(a.Out, "%s", key.PEM())
	})
}
