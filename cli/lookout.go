package cli

import (
	"context"
	"slices"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A lookout takes the saves that come during a watched build, and cancels the build when they have outdated it.
type lookout struct {
	progress view.Progress
	states   chan *kilnv1.Build
	end      context.CancelFunc
	done     chan struct{}
	// sawSave may be read once done is closed.
	sawSave bool
}

func (w *watchLoop) postLookout(ctx context.Context, build *kilnv1.Build, progress view.Progress) *lookout {
	l := &lookout{progress: progress, states: make(chan *kilnv1.Build), done: make(chan struct{})}
	ctx, l.end = context.WithCancel(ctx)
	go func() {
		defer close(l.done)
		l.run(ctx, w, build)
	}()
	return l
}

func (l *lookout) run(ctx context.Context, w *watchLoop, build *kilnv1.Build) {
	for outdated := false; !outdated || slices.ContainsFunc(build.GetJobs(), isSettingUp); {
		select {
		case build = <-l.states:
		case <-w.saves.Saved:
			l.sawSave = true
			edits, _ := w.edits(ctx) // A tree that cannot be built is no reason to give this build up.
			if len(edits) > 0 && !outdated && slices.ContainsFunc(build.GetJobs(), isSettingUp) {
				l.progress.Notice("Your save will be built once autogen and configure are through.")
			}
			outdated = len(edits) > 0
		case <-ctx.Done():
			return
		}
	}
	// If that fails, the build only runs to its end.
	_ = w.farm.Cancel(ctx, build.GetId())
}

// isSettingUp reports whether a job has autogen or configure before it. Unlike make, they lose their work when they are cancelled.
func isSettingUp(job *kilnv1.Job) bool {
	return job.GetState() == kilnv1.State_STATE_RUNNING && view.HasAhead(job, recipe.StepAutogen, recipe.StepConfigure)
}

func (l *lookout) observe(build *kilnv1.Build) {
	select {
	case l.states <- build:
	case <-l.done:
	}
}

// stop reports whether it has taken a save.
func (l *lookout) stop() bool {
	l.end()
	<-l.done
	return l.sawSave
}
