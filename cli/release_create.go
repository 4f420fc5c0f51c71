package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/vcs/git"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type releaseOptions struct {
	buildOptions
	name                   string
	reproduce, allowAbsent bool
}

func (a *app) releaseCreateCommand() *cobra.Command {
	o := &releaseOptions{}
	command := &cobra.Command{
		Use:   "create NAME [DIR] [flags] [-- CONFIGURE-ARGS]",
		Short: "Build a commit on every target, and publish it, signed",
		Long: `Build a commit clean, with its whole history, on every target. Make its source tarball, and build from that too.
If all of it passes, publish a tarball for each job, the source tarball, SHA256SUMS and signed provenance. Otherwise publish nothing.
A published release never changes, so its NAME cannot be used again. It needs the role releaser.

Ctrl-C cancels the release; a lost connection does not.`,
		Example: "  kiln release create ucx-1.18.0 --ref v1.18.0 --reproduce\n  kiln release create ucx-1.18.0 ~/src/ucx --recipe ucx-release --detach",
		Args:    o.readArgs,
		RunE:    a.run(func(ctx context.Context, _ []string) error { return a.createRelease(ctx, o) }),
	}
	a.addRecipeFlags(command, &o.buildOptions)
	flags := command.Flags()
	flags.StringVar(&o.ref, "ref", "", "release the commit `REV`, and not HEAD")
	flags.BoolVar(&o.reproduce, "reproduce", false, "build twice, on two nodes where possible, and publish only if both install the same")
	flags.BoolVar(&o.allowAbsent, "allow-absent-submodules", false, "leave the submodules that are not initialised empty")
	flags.BoolVarP(&o.detach, "detach", "d", false, "print the release's name, and do not follow it")
	addVerboseFlag(command, &o.verbose)
	flags.Lookup("until").Hidden, flags.Lookup("clean").Hidden = true, true
	return command
}

func (o *releaseOptions) readArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 || command.ArgsLenAtDash() == 0 {
		return wrongUsage("NAME is missing")
	}
	if dash := command.ArgsLenAtDash(); dash > 0 {
		args, o.overrides.ConfigureArgs = args[:dash], args[dash:]
	}
	o.name = args[0]
	return o.read(args[1:])
}

func (a *app) createRelease(ctx context.Context, o *releaseOptions) error {
	p, err := a.takeReleased(ctx, o)
	if err != nil {
		return err
	}
	o.overrides.Clean, o.overrides.Strict = true, true // For the trees that it uses too.
	request, err := a.request(&o.buildOptions, p)
	if err != nil {
		return err
	}
	var release *kilnv1.Release
	_, below, remembered, err := a.submitWithStack(ctx, func(ctx context.Context, build *kilnv1.SubmitBuildRequest) (*kilnv1.SubmitBuildResponse, error) {
		reply, err := a.farm.CreateRelease(ctx, &kilnv1.CreateReleaseRequest{Name: o.name, Build: build, Reproduce: o.reproduce})
		release = reply.GetRelease()
		return reply.GetBuild(), err
	}, request, p)
	if err != nil {
		return err
	}
	defer remembered()
	if o.detach {
		return output(a, view.OfRelease(release), func() { a.out.Linef("%s", release.GetName()) })
	}
	if err = a.followStack(ctx, below, o.followOptions); err == nil {
		err = a.followRelease(ctx, o.name, o.verbose)
	}
	if ctx.Err() != nil && err != nil {
		a.abandonRelease(ctx, o.name)
		a.abandonStack(ctx, below)
	}
	return err
}

// takeReleased returns the commit. It refuses a checkout that has only a part of it, since a release cannot be mended.
func (a *app) takeReleased(ctx context.Context, o *releaseOptions) (p project, err error) {
	dir, err := treeDir(o.dir)
	if err != nil {
		return p, err
	} else if shallow, _ := git.In(dir).Line(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return p, wrongUsage("a release has its whole history, and this clone is shallow; run 'git fetch --unshallow'")
	} else if err := a.connect(ctx); err != nil {
		return p, err
	}
	farm, err := a.farm.Farm(ctx)
	if err != nil {
		return p, err
	}
	if a.treeDir = wayTo(dir); o.ref == "" {
		o.ref = "HEAD"
		if edits, _ := git.In(dir).Line(ctx, "status", "--porcelain", "--untracked-files=no"); edits != "" {
			return p, wrongUsage("the tree has edits that are not committed; commit them, or release the commit without them by --ref HEAD")
		}
	}
	p, absent, err := a.takeRevision(ctx, dir, o.ref, farm.GetLimits())
	if err == nil && len(absent) > 0 && !o.allowAbsent {
		err = wrongUsage("these submodules are not initialised: %s; run 'git submodule update --init --recursive', or give --allow-absent-submodules", firstFew(absent))
	}
	return p, err
}

// abandonRelease cancels a release after a Ctrl-C.
func (a *app) abandonRelease(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if reply, err := a.farm.CancelRelease(ctx, &kilnv1.CancelReleaseRequest{Name: name}); err != nil {
		a.status.Linef("The release may go on, since %s. Run 'kiln release cancel %s'.", a.describe(err), name)
	} else {
		view.ReleaseVerdict(a.status, reply.GetRelease())
	}
}
