package cli

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// packerOf is for a build that this command has submitted.
func packerOf(checkout *source.Checkout, limits *kilnv1.Limits) client.Packer {
	return func(ctx context.Context, _ []*kilnv1.Repository) (*tree.Snapshot, error) {
		return checkout.PackHistory(ctx, treeLimit(limits))
	}
}

// packFromHere is for an earlier build, whose commits the checkout in the current directory may have.
func packFromHere(ctx context.Context, wanted []*kilnv1.Repository) (*tree.Snapshot, error) {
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

// sendHistoryForShell may fail without a word. git in the shell then says what it cannot answer, and what to do.
func (a *app) sendHistoryForShell(ctx context.Context, build uint64) {
	meter := &uploadMeter{region: term.Region{Stream: a.status}, drawn: time.Now()}
	_ = a.farm.SendHistory(ctx, build, packFromHere, meter.update)
	meter.region.Draw()
}
