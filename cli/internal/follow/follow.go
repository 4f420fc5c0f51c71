// Package follow shows a build's progress and logs, and then prints its verdict.
package follow

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A Follower shows builds to the user.
type Follower struct {
	*app.App
	// TreeDir is the path from the current directory to the tree that is being built, if that is known.
	TreeDir string
}

// New returns a Follower that prints verdicts on stdout.
func New(a *app.App) *Follower { return &Follower{App: a} }

// OnStderr returns a Follower for a build other than the command's main one, whose verdict must stay off stdout.
func (f *Follower) OnStderr(treeDir string) *Follower {
	return &Follower{App: &app.App{Out: f.Status, Status: f.Status, Farm: f.Farm}, TreeDir: treeDir}
}

// Options are the flags of the commands that follow a build.
type Options struct {
	Detach, Verbose bool
	junit           string
}

// AddFlags adds the flags of a command that both starts and follows a build.
func (o *Options) AddFlags(command *cobra.Command) {
	command.Flags().BoolVarP(&o.Detach, "detach", "d", false, "print the build's id, and do not follow it")
	o.AddReportFlags(command)
}

// AddReportFlags adds the flags of a command that follows an earlier build.
func (o *Options) AddReportFlags(command *cobra.Command) {
	AddJUnitFlag(command, &o.junit)
	AddVerboseFlag(command, &o.Verbose)
}

// AddVerboseFlag adds -v.
func AddVerboseFlag(command *cobra.Command, verbose *bool) {
	command.Flags().BoolVarP(verbose, "verbose", "v", false, "show the jobs' whole output as it comes")
}

// AwaitNew follows a build that this command has started, unless --detach was given. Ctrl-C cancels the build.
func (f *Follower) AwaitNew(ctx context.Context, build *kilnv1.Build, o Options) (*kilnv1.Build, error) {
	if o.Detach && f.JSON { // The answer to a submit has no forecast.
		now, err := f.Farm.Build(ctx, build.GetId())
		if err == nil && now.GetState() == kilnv1.State_STATE_QUEUED {
			build = now
		}
	}
	if o.Detach {
		return build, nil
	}
	ended, err := f.Track(ctx, build.GetId(), f.NewProgress(o.Verbose), o.Verbose, func(*kilnv1.Build) {})
	if err != nil && ctx.Err() != nil {
		return nil, f.Abandon(ctx, build.GetId())
	}
	return ended, err
}

// ReportNew prints the build that AwaitNew has returned.
func (f *Follower) ReportNew(ctx context.Context, build *kilnv1.Build, o Options) error {
	if o.Detach {
		return app.Output(f.App, view.OfBuild(build), func() { f.Out.Linef("%d", build.GetId()) })
	}
	return cmp.Or(f.PrintEnded(ctx, build, o), exit.ForState(build))
}

// Abandon cancels a build after a Ctrl-C.
func (f *Follower) Abandon(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := f.Farm.Cancel(ctx, id); errtype.Is[*client.LostError](err) {
		f.Status.Linef("kiln: %v", err)
	} else if err != nil {
		f.Status.Linef("Build %d goes on, since %s. Run 'kiln cancel %[1]d'.", id, f.Describe(err))
	} else {
		f.Status.Linef("Cancelled build %d.", id)
	}
	return exit.Interrupted
}

// Wait follows an earlier build, and prints its verdict. Ctrl-C leaves the build running.
func (f *Follower) Wait(ctx context.Context, id uint64, o Options) error {
	go f.Farm.OfferToSendHistory(ctx, id, PackFromHere)
	build, err := f.Track(ctx, id, f.NewProgress(o.Verbose), o.Verbose, func(*kilnv1.Build) {})
	if err != nil {
		return err
	}
	return cmp.Or(f.PrintEnded(ctx, build, o), exit.ForState(build))
}

// NewProgress returns a display that suits the terminal.
func (f *Follower) NewProgress(verbose bool) view.Progress {
	if f.Status.Live && !verbose {
		return view.NewLiveProgress(f.Status)
	}
	return &view.PlainProgress{Out: f.Status}
}

// Track shows a build on progress until the build ends, and then closes progress. It passes each new state to observe, and returns the last.
func (f *Follower) Track(ctx context.Context, id uint64, progress view.Progress, verbose bool, observe func(*kilnv1.Build)) (*kilnv1.Build, error) {
	_, live := progress.(*view.LiveProgress)
	f.Farm.OnDisconnect = func() { progress.Notice(app.LostNotice) }
	logs := NewLogs(ctx, f.App, f.Status, nil)
	build, err := f.Farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id, LastLines: live}, func(update *kilnv1.WatchBuildResponse) {
		progress.Observe(update)
		if verbose {
			logs.Observe(update)
		}
		if update.GetBuild() != nil {
			observe(update.GetBuild())
		}
	})
	err = logs.Wait(err)
	progress.Close()
	if err != nil && build != nil && !errtype.Is[*client.LostError](err) {
		return nil, fmt.Errorf("%w; 'kiln wait %d' takes the build up again", err, id)
	}
	return build, err
}

// PrintEnded prints a build that has ended.
func (f *Follower) PrintEnded(ctx context.Context, build *kilnv1.Build, o Options) error {
	return cmp.Or(app.Output(f.App, view.OfBuild(build), func() { f.Conclude(ctx, build, !o.Verbose) }), f.ReportToCI(ctx, build, o.junit))
}
