package release

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/submit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/vcs/git"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type releaseOptions struct {
	submit.Options
	name                   string
	reproduce, allowAbsent bool
}

func releaseCreateCommand(a *app.App) *cobra.Command {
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
		RunE:    a.Run(func(ctx context.Context, a *app.App, _ []string) error { return createRelease(ctx, submit.New(a), o) }),
	}
	submit.AddRecipeFlags(a, command, &o.Options)
	flags := command.Flags()
	flags.StringVar(&o.Ref, "ref", "", "release the commit `REV`, and not HEAD")
	flags.BoolVar(&o.reproduce, "reproduce", false, "build twice, on two nodes where possible, and publish only if both install the same")
	flags.BoolVar(&o.allowAbsent, "allow-absent-submodules", false, "leave the submodules that are not initialised empty")
	flags.BoolVarP(&o.Follow.Detach, "detach", "d", false, "print the release's name, and do not follow it")
	follow.AddVerboseFlag(command, &o.Follow.Verbose)
	flags.Lookup("until").Hidden, flags.Lookup("clean").Hidden = true, true
	return command
}

func (o *releaseOptions) readArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 || command.ArgsLenAtDash() == 0 {
		return exit.Usagef("NAME is missing")
	}
	if dash := command.ArgsLenAtDash(); dash > 0 {
		args, o.Overrides.ConfigureArgs = args[:dash], args[dash:]
	}
	o.name = args[0]
	return o.ReadDir(args[1:])
}

func createRelease(ctx context.Context, s *submit.Submitter, o *releaseOptions) error {
	p, err := takeReleased(ctx, s, o)
	if err != nil {
		return err
	}
	o.Overrides.Clean, o.Overrides.Strict = true, true // For the trees that it uses too.
	request, err := s.Request(&o.Options, p)
	if err != nil {
		return err
	}
	var release *kilnv1.Release
	_, below, remembered, err := s.SubmitWithStack(ctx, func(ctx context.Context, build *kilnv1.SubmitBuildRequest) (*kilnv1.SubmitBuildResponse, error) {
		reply, err := s.Farm.CreateRelease(ctx, &kilnv1.CreateReleaseRequest{Name: o.name, Build: build, Reproduce: o.reproduce})
		release = reply.GetRelease()
		return reply.GetBuild(), err
	}, request, p)
	if err != nil {
		return err
	}
	defer remembered()
	if o.Follow.Detach {
		return app.Output(s.App, view.OfRelease(release), func() { s.Out.Linef("%s", release.GetName()) })
	}
	if err = s.FollowStack(ctx, below, o.Follow); err == nil {
		err = followRelease(ctx, s.Follower, o.name, o.Follow.Verbose)
	}
	if ctx.Err() != nil && err != nil {
		abandonRelease(ctx, s.App, o.name)
		s.AbandonStack(ctx, below)
	}
	return err
}

// takeReleased returns the commit to release. It refuses an incomplete checkout, because a release cannot be corrected later.
func takeReleased(ctx context.Context, s *submit.Submitter, o *releaseOptions) (p submit.Project, err error) {
	dir, err := worktree.Find(o.Dir)
	if err != nil {
		return p, err
	} else if shallow, _ := git.In(dir).Line(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return p, exit.Usagef("a release has its whole history, and this clone is shallow; run 'git fetch --unshallow'")
	} else if err := s.Connect(ctx); err != nil {
		return p, err
	}
	farm, err := s.Farm.Farm(ctx)
	if err != nil {
		return p, err
	}
	s.TreeDir = worktree.PathFromHere(dir)
	if o.Ref == "" {
		o.Ref = "HEAD"
		if edits, _ := git.In(dir).Line(ctx, "status", "--porcelain", "--untracked-files=no"); edits != "" {
			return p, exit.Usagef("the tree has edits that are not committed; commit them, or release the commit without them by --ref HEAD")
		}
	}
	p, absent, err := s.TakeRevision(ctx, dir, o.Ref, farm.GetLimits())
	if err == nil && len(absent) > 0 && !o.allowAbsent {
		err = exit.Usagef("these submodules are not initialised: %s; run 'git submodule update --init --recursive', or give --allow-absent-submodules", submit.FirstFew(absent))
	}
	return p, err
}

// abandonRelease cancels a release after a Ctrl-C.
func abandonRelease(ctx context.Context, a *app.App, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if reply, err := a.Farm.CancelRelease(ctx, &kilnv1.CancelReleaseRequest{Name: name}); err != nil {
		a.Status.Linef("The release may go on, since %s. Run 'kiln release cancel %s'.", a.Describe(err), name)
	} else {
		view.ReleaseVerdict(a.Status, reply.GetRelease())
	}
}
