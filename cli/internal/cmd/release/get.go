package release

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func releaseGetCommand(a *app.App) *cobra.Command {
	var targets []string
	var dir string
	command := &cobra.Command{
		Use:               "get NAME [-o DIR]",
		Short:             "Download a release's files",
		Long:              "Download a release's files. One that is there already is kept, and none is ever replaced.",
		Example:           "  kiln release get ucx-1.18.0\n  kiln release get ucx-1.18.0 -t power9 -o out",
		Args:              cmdline.Takes("NAME"),
		ValidArgsFunction: complete.FromFarm(a, complete.ReleaseNames),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			return getRelease(ctx, a, args[0], targets, cmp.Or(dir, args[0]))
		}),
	}
	command.Flags().StringArrayVarP(&targets, "target", "t", nil, "of the jobs' tarballs, only that of this `TARGET` or job; may be a glob, and repeated")
	command.Flags().StringVarP(&dir, "output", "o", "", "write into `DIR`, and not into ./NAME")
	complete.Flag(command, "output", complete.Dirs)
	return command
}

func getRelease(ctx context.Context, a *app.App, name string, targets []string, dir string) error {
	release, err := a.Farm.AwaitRelease(ctx, name, func(*kilnv1.Release) bool { return true })
	if err != nil {
		return err
	} else if !release.Published() {
		return fmt.Errorf("%s is not published (%s), so it has no files; see 'kiln release show %[1]s'", name, release.GetState().Word())
	}
	selection := recipe.Select(targets)
	files := slices.DeleteFunc(release.GetFiles(), func(f *kilnv1.ReleaseFile) bool {
		return f.GetJob() != "" && !selection.Picks(f.GetTarget(), f.GetJob())
	})
	if err := selection.Err(); err != nil {
		return err
	} else if err := a.Farm.DownloadRelease(ctx, name, files, dir); err != nil {
		return err
	}
	return app.Output(a, view.Each(files, view.OfReleaseFile), func() {
		for _, file := range files {
			a.Out.Linef("%s", filepath.Join(dir, file.GetName()))
		}
	})
}
