package server

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/server/internal/metrics"
)

// fileSizes are the sums that take a walk of the data directory, for which no scrape should wait.
type fileSizes struct{ logs, blobs atomic.Int64 }

func (s *Server) snapshot() metrics.Snapshot {
	dir := s.config.DataDir
	store := metrics.Store{Logs: s.sizes.logs.Load(), Blobs: s.sizes.blobs.Load(),
		Free: int64(disk.Free(dir)), MinFree: s.content.MinFree(), Capacity: disk.Capacity(dir)}
	if info, err := os.Stat(s.store.Path()); err == nil {
		store.Database = info.Size()
	}
	return metrics.Snapshot{At: time.Now(), Jobs: s.farm.ActiveJobs(), Nodes: s.farm.Nodes(), Offers: s.farm.Pools.Offers(), Store: store}
}

// measureLoop adds the files up at the start, and again after each ten leases.
func (s *Server) measureLoop(ctx context.Context) {
	for s.httpListener != nil {
		if err := s.measureFiles(ctx); err != nil && ctx.Err() == nil {
			s.config.Log.Warn("cannot measure the logs and blobs", zap.Error(err))
		}
		select {
		case <-time.After(10 * s.config.Lease):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) measureFiles(ctx context.Context) error {
	var logs, blobs int64
	ofBuilds, logErr := s.store.LogSizes()
	for _, size := range ofBuilds {
		logs += size
	}
	blobErr := s.content.Blobs.Each(ctx, func(_ blob.Digest, size int64) error { blobs += size; return nil })
	if err := cmp.Or(logErr, blobErr); err != nil {
		return err
	}
	s.sizes.logs.Store(logs)
	s.sizes.blobs.Store(blobs)
	return nil
}
