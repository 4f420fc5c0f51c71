package follow

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PackFromHere packs the history for an earlier build, whose commits may be in the checkout in the current directory.
func PackFromHere(ctx context.Context, wanted []*kilnv1.Repository) (*tree.Snapshot, error) {
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return nil, err
	}
	return source.PackHistoryOf(ctx, wanted, here, filepath.Join(dirs.Cache, "trees"), tree.DefaultLimit)
}

// SendHistoryForShell sends the git history that a shell needs. It reports no failure, because git in the shell explains what is missing.
func SendHistoryForShell(ctx context.Context, a *app.App, build uint64) {
	meter := NewTransferMeter(a.Status)
	_ = a.Farm.SendHistory(ctx, build, PackFromHere, meter.Update)
	meter.Clear()
}
