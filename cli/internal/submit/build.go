package submit

import (
	"context"

	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/worktree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Build submits a tree, follows its build, and prints the verdict.
func (s *Submitter) Build(ctx context.Context, o *Options) error {
	dir, err := worktree.Find(o.Dir)
	if err != nil {
		return err
	}
	if err := s.Connect(ctx); err != nil {
		return err
	}
	farm, err := s.Farm.Farm(ctx)
	if err != nil {
		return err
	}
	s.TreeDir = worktree.PathFromHere(dir)
	if o.Watch {
		return s.buildOnSaves(ctx, o, dir, farm.GetLimits())
	}
	p := workingTree(dir, farm.GetLimits())
	if o.Ref != "" {
		if p, _, err = s.TakeRevision(ctx, dir, o.Ref, p.limits); err != nil {
			return err
		}
	}
	request, err := s.Request(o, p)
	if err != nil {
		return err
	}
	const maxSends = 3
	for sends := 1; ; sends++ {
		build, err := s.buildWithStack(ctx, request, p, o.Follow)
		if err != nil {
			return err
		}
		if build.GetState() != kilnv1.State_STATE_ERRORED || sends == maxSends || !s.Farm.HasLost(ctx, s.checkout) {
			return s.ReportNew(ctx, build, o.Follow)
		}
		s.Status.Linef("Build %d met files that were damaged on the coordinator, so they are sent again.", build.GetId())
	}
}

// buildWithStack submits a tree after those that it uses, and follows them all.
func (s *Submitter) buildWithStack(ctx context.Context, request *kilnv1.SubmitBuildRequest, p Project, o follow.Options) (*kilnv1.Build, error) {
	build, below, remembered, err := s.SubmitWithStack(ctx, s.Farm.OfferBuild, request, p)
	if err != nil {
		return nil, err
	}
	defer remembered()
	if !o.Detach {
		err = s.FollowStack(ctx, below, o)
	}
	if err == nil || ctx.Err() != nil {
		build, err = s.AwaitNew(ctx, build, o)
	}
	if ctx.Err() != nil && err != nil {
		s.AbandonStack(ctx, below)
	}
	return build, err
}
