// Package upkeep looks after a coordinator's data directory: it prunes, checks, backs up and restores it.
package upkeep

import (
	"context"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/store"
)

// Keeper does one thing at a time, so that nothing is pruned while it is checked or backed up.
type Keeper struct {
	dir    string
	store  *store.Store
	blobs  *blob.Store
	images *images.Images
	turn   chan struct{}
}

// NewKeeper returns the keeper of the data directory dir.
func NewKeeper(dir string, records *store.Store, blobs *blob.Store, held *images.Images) *Keeper {
	return &Keeper{dir: dir, store: records, blobs: blobs, images: held, turn: make(chan struct{}, 1)}
}

func (k *Keeper) inTurn(ctx context.Context, work func() error) error {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// newMarks uses its own tree reader, so that walking every tree does not evict the cached trees that are in use.
func (k *Keeper) newMarks() *tree.Marks { return tree.NewReader(k.blobs).NewMarks() }

func mark(marks *tree.Marks, records *store.Store, build *kilnv1.Build) error {
	roots, err := records.Trees(build)
	for i := 0; i < len(roots) && err == nil; i++ {
		err = marks.Add(roots[i])
	}
	return err
}

func markImages(marks *tree.Marks, records *store.Store) error {
	held, err := records.Images()
	for i := 0; i < len(held) && err == nil; i++ {
		err = marks.Add(blob.Digest(held[i].GetId()))
	}
	return err
}

// endedAttempts visits the attempts whose logs are kept and complete.
func endedAttempts(build *kilnv1.Build, visit func(ref *kilnv1.AttemptRef, job string, result *kilnv1.Result) error) error {
	for i, job := range build.GetJobs() {
		for _, attempt := range job.GetAttempts() {
			if result := attempt.GetResult(); result.GetState().Ended() && !build.GetRemoved().GetLogs() {
				if err := visit(&kilnv1.AttemptRef{BuildId: build.GetId(), Job: uint32(i), Attempt: attempt.GetNumber()}, job.GetName(), result); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
