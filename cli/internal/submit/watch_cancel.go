package submit

import (
	"context"
	"slices"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// An outdatedCanceller cancels a watched build once a save has changed its tree.
type outdatedCanceller struct {
	progress view.Progress
	states   chan *kilnv1.Build
	end      context.CancelFunc
	done     chan struct{}
	// sawSave may be read once done is closed.
	sawSave bool
}

func (w *watchLoop) startCanceller(ctx context.Context, build *kilnv1.Build, progress view.Progress) *outdatedCanceller {
	c := &outdatedCanceller{progress: progress, states: make(chan *kilnv1.Build), done: make(chan struct{})}
	ctx, c.end = context.WithCancel(ctx)
	go func() {
		defer close(c.done)
		c.run(ctx, w, build)
	}()
	return c
}

func (c *outdatedCanceller) run(ctx context.Context, w *watchLoop, build *kilnv1.Build) {
	for outdated := false; !outdated || slices.ContainsFunc(build.GetJobs(), isSettingUp); {
		select {
		case build = <-c.states:
		case <-w.saves.Saved:
			c.sawSave = true
			edits, _ := w.edits(ctx) // A tree that cannot be built is no reason to give this build up.
			if len(edits) > 0 && !outdated && slices.ContainsFunc(build.GetJobs(), isSettingUp) {
				c.progress.Notice("Your save will be built once autogen and configure are through.")
			}
			outdated = len(edits) > 0
		case <-ctx.Done():
			return
		}
	}
	// If that fails, the build only runs to its end.
	_ = w.Farm.Cancel(ctx, build.GetId())
}

// isSettingUp reports whether a job has yet to finish autogen or configure. Unlike make, these lose their work when they are cancelled.
func isSettingUp(job *kilnv1.Job) bool {
	return job.GetState() == kilnv1.State_STATE_RUNNING && view.HasAhead(job, recipe.StepAutogen, recipe.StepConfigure)
}

func (c *outdatedCanceller) observe(build *kilnv1.Build) {
	select {
	case c.states <- build:
	case <-c.done:
	}
}

// stop ends the canceller, and reports whether it consumed a save.
func (c *outdatedCanceller) stop() bool {
	c.end()
	<-c.done
	return c.sawSave
}
