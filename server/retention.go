package server

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/upkeep"
)

// Retention says what stays of the builds that have ended, and are not pinned. Fields that are zero have their defaults.
type Retention struct {
	// Builds covers the audit trail too.
	Builds, Logs, Sources, Artifacts time.Duration
	BuildCount                       int64
	// LogBytes is a tenth of the disk by default. BlobBytes, for source trees and artifacts, is half.
	LogBytes, BlobBytes int64
	// Images is how long an unused image is kept. ImageBytes is a quarter of the disk by default.
	Images     time.Duration
	ImageBytes int64
}

// DefaultRetention returns the defaults that do not depend on the disk.
func DefaultRetention() Retention {
	const day = 24 * time.Hour
	return Retention{Builds: 365 * day, Logs: 90 * day, Sources: 30 * day, Artifacts: 30 * day, Images: 30 * day, BuildCount: 1_000_000}
}

func (r Retention) policy(dataDir string) upkeep.Policy {
	d, room := DefaultRetention(), disk.Capacity(dataDir)
	return upkeep.Policy{
		Builds: cmp.Or(r.Builds, d.Builds), Logs: cmp.Or(r.Logs, d.Logs), Sources: cmp.Or(r.Sources, d.Sources), Artifacts: cmp.Or(r.Artifacts, d.Artifacts),
		BuildCount: cmp.Or(r.BuildCount, d.BuildCount), LogBytes: cmp.Or(r.LogBytes, room/10), BlobBytes: cmp.Or(r.BlobBytes, room/2),
		Images: cmp.Or(r.Images, d.Images), ImageBytes: cmp.Or(r.ImageBytes, room/4),
	}
}

func (s *Server) prune(ctx context.Context) (*kilnv1.PruneResponse, error) {
	policy := s.config.Retention.policy(s.config.DataDir)
	if s.content.CheckRoom() != nil { // Images can be pulled again.
		policy.ImageBytes = 0
	}
	removed, err := s.keeper.Prune(ctx, policy, s.farm, time.Now())
	if err != nil && ctx.Err() == nil {
		s.farm.Counted.PruneFailed()
	}
	if err == nil && removed.GetBuilds()+removed.GetLogs()+removed.GetBlobs()+removed.GetImages() > 0 {
		s.config.Log.Info("pruned", zap.Int64("builds", removed.GetBuilds()), zap.Int64("logs", removed.GetLogs()),
			zap.Int64("images", removed.GetImages()), zap.Int64("blobs", removed.GetBlobs()), zap.Int64("bytes", removed.GetBytes()))
	}
	return removed, err
}

// pruneLoop first prunes ten leases after the start, when clients have renewed the leases of their blobs. It then prunes every
// sixty leases, or after every lease while the disk is full.
func (s *Server) pruneLoop(ctx context.Context) {
	const first, every = 10, 60
	for count, ticks := 1, time.Tick(s.config.Lease); ; count++ {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		full := s.content.CheckRoom()
		if full != nil {
			s.config.Log.Error("the disk is full, so builds, logs and outputs wait; free some room, or keep less", zap.Error(full))
		} else if count%every != first {
			continue
		}
		if _, err := s.prune(ctx); err != nil && ctx.Err() == nil {
			s.config.Log.Error("cannot prune", zap.Error(err))
		}
	}
}
