package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) waitCommand() *cobra.Command {
	var o followOptions
	command := &cobra.Command{
		Use:               "wait ID",
		Short:             "Follow a build to its verdict",
		Long:              "Follow a build to its verdict, and exit as 'kiln build' does. Ctrl-C leaves the build running.",
		Example:           "  id=$(kiln build --detach)\n  kiln wait $id",
		Args:              takes("ID"),
		ValidArgsFunction: a.completeFromFarm(a.buildIDs),
		RunE:              a.runOnBuild(func(ctx context.Context, id uint64) error { return a.follow(ctx, id, o) }),
	}
	o.addReportFlags(command)
	return command
}

// followOptions are for the commands that follow a build.
type followOptions struct {
	detach, verbose bool
	junit           string
}

// addFlags is for a command that starts the build too.
func (o *followOptions) addFlags(command *cobra.Command) {
	command.Flags().BoolVarP(&o.detach, "detach", "d", false, "print the build's id, and do not follow it")
	o.addReportFlags(command)
}

func (o *followOptions) addReportFlags(command *cobra.Command) {
	addJUnitFlag(command, &o.junit)
	addVerboseFlag(command, &o.verbose)
}

func addVerboseFlag(command *cobra.Command, verbose *bool) {
	command.Flags().BoolVarP(verbose, "verbose", "v", false, "show the jobs' whole output as it comes")
}

// awaitNew follows a build that this command started, unless it is detached, and so cancels it on Ctrl-C.
func (a *app) awaitNew(ctx context.Context, build *kilnv1.Build, o followOptions) (*kilnv1.Build, error) {
	if o.detach && a.json { // The answer to a submit has no forecast.
		now, err := a.farm.Build(ctx, build.GetId())
		if err == nil && now.GetState() == kilnv1.State_STATE_QUEUED {
			build = now
		}
	}
	if o.detach {
		return build, nil
	}
	ended, err := a.track(ctx, build.GetId(), a.newProgress(o.verbose), o.verbose, func(*kilnv1.Build) {})
	if err != nil && ctx.Err() != nil {
		return nil, a.abandon(ctx, build.GetId())
	}
	return ended, err
}

// reportNew prints what awaitNew has returned.
func (a *app) reportNew(ctx context.Context, build *kilnv1.Build, o followOptions) error {
	if o.detach {
		return output(a, view.OfBuild(build), func() { a.out.Linef("%d", build.GetId()) })
	}
	return cmp.Or(a.printEnded(ctx, build, o), exitFor(build))
}

// abandon cancels a build after a Ctrl-C.
func (a *app) abandon(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := a.farm.Cancel(ctx, id); is[*client.LostError](err) {
		a.status.Linef("kiln: %v", err)
	} else if err != nil {
		a.status.Linef("Build %d goes on, since %s. Run 'kiln cancel %[1]d'.", id, a.describe(err))
	} else {
		a.status.Linef("Cancelled build %d.", id)
	}
	return exitInterrupted
}

func (a *app) follow(ctx context.Context, id uint64, o followOptions) error {
	go a.farm.OfferToSendHistory(ctx, id, packFromHere)
	build, err := a.track(ctx, id, a.newProgress(o.verbose), o.verbose, func(*kilnv1.Build) {})
	if err != nil {
		return err
	}
	return cmp.Or(a.printEnded(ctx, build, o), exitFor(build))
}

func (a *app) newProgress(verbose bool) view.Progress {
	if a.status.Live && !verbose {
		return view.NewLiveProgress(a.status)
	}
	return &view.PlainProgress{Out: a.status}
}

// track shows a build on progress, which it closes. It passes each new state to observe, and returns the last.
func (a *app) track(ctx context.Context, id uint64, progress view.Progress, verbose bool, observe func(*kilnv1.Build)) (*kilnv1.Build, error) {
	_, live := progress.(*view.LiveProgress)
	a.farm.Lost = func() { progress.Notice(lostNotice) }
	logs := a.newLogFollower(ctx, a.status, nil)
	build, err := a.farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id, LastLines: live}, func(update *kilnv1.WatchBuildResponse) {
		if progress.Observe(update); verbose {
			logs.observe(update)
		}
		if update.GetBuild() != nil {
			observe(update.GetBuild())
		}
	})
	err = logs.wait(err)
	progress.Close()
	if err != nil && build != nil && !is[*client.LostError](err) {
		return nil, fmt.Errorf("%w; 'kiln wait %d' takes the build up again", err, id)
	}
	return build, err
}

// printEnded prints a build that has ended.
func (a *app) printEnded(ctx context.Context, build *kilnv1.Build, o followOptions) error {
	return cmp.Or(output(a, view.OfBuild(build), func() { a.conclude(ctx, build, !o.verbose) }), a.reportToCI(ctx, build, o.junit))
}

func exitFor(ended interface{ GetState() kilnv1.State }) error {
	switch ended.GetState() { //nolint:exhaustive // Every other state is no verdict.
	case kilnv1.State_STATE_PASSED:
		return nil
	case kilnv1.State_STATE_FAILED:
		return exitFailed
	}
	return exitNoVerdict
}
