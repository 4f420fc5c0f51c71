package server

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
	"github.com/kiln/kiln/server/internal/upkeep"
)

// Check reads all of a data directory that no coordinator is using.
func Check(ctx context.Context, dataDir string) (*kilnv1.CheckStoreResponse, error) {
	records, err := store.OpenWithoutUpgrade(dataDir)
	if err != nil {
		return nil, err
	}
	defer records.Close()
	return upkeep.Check(ctx, dataDir, records, blob.ReadStore(filepath.Join(dataDir, blobsDir)))
}

// Compact gives back the room of removed records, in a data directory that no coordinator is using. It returns the database's sizes.
func Compact(dataDir string) (before, after int64, err error) { return store.Compact(dataDir) }

// Restore makes a data directory from what AdminService.Backup sent. A directory that is not empty, or a damaged backup, is a ConfigError.
func Restore(ctx context.Context, backup io.Reader, dataDir string) error {
	err := upkeep.Restore(ctx, backup, dataDir)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return misconfigured("%v", refused)
	}
	return err
}
