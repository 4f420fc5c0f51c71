package agent

import (
	"context"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/workspace"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// keepIfFailed saves the workspace of a failed attempt. It runs after the result is sent, so that the verdict does not wait for it.
func (a *agent) keepIfFailed(ctx context.Context, w *workspace.Workspace, assignment *kilnv1.Assignment, result *kilnv1.Result) {
	if result.GetState() != kilnv1.State_STATE_FAILED {
		return
	}
	if err := a.snapshotStore.Keep(ctx, w); err != nil && ctx.Err() == nil {
		a.log.Warn("a failed workspace is kept only until its next build", zap.Error(err))
	}
	a.running.Go(func() {
		if err := a.snapshotStore.Trim(assignment.GetWorkspace()); err != nil {
			a.log.Warn("cannot evict a failed workspace", zap.Error(err))
		}
	})
}

// failures lists the saved workspaces of failed attempts for the janitor.
// Their times are moved back by the difference between KeepFor and KeepFailed, so they expire on time and are evicted first.
func (j *janitor) failures() (all []evictable) {
	shorter := max(0, j.config.KeepFor-j.config.KeepFailed)
	for _, kept := range j.snapshotStore.List() {
		all = append(all, evictable{kept.Dir, kept.UsedAt.Add(-shorter), func() (bool, error) { return j.snapshotStore.Evict(kept) }})
	}
	return all
}
