package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// LostError says that the coordinator no longer has a build that this command has seen.
type LostError struct{ ID uint64 }

func (e *LostError) Error() string {
	return fmt.Sprintf("the coordinator has lost build %d, as when it is restored from a backup; build again", e.ID)
}

// seenBuilds holds the creation time of each build that this command has seen. A coordinator that was restored from a backup
// can reuse a build id, and the time tells the two builds apart.
type seenBuilds struct {
	mu        sync.Mutex
	createdAt map[uint64]time.Time
}

// check takes the answer to a call about a build. It returns the call's error, or a *LostError.
func (s *seenBuilds) check(id uint64, build *kilnv1.Build, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, seen := s.createdAt[id]
	switch {
	case seen && status.Code(err) == codes.NotFound, seen && build != nil && !build.GetCreatedAt().AsTime().Equal(before):
		return &LostError{id}
	case build != nil:
		s.createdAt[id] = build.GetCreatedAt().AsTime()
	}
	return err
}

// noteNew records a build that this command has just started, replacing any earlier build with the same id.
func (s *seenBuilds) noteNew(build *kilnv1.Build) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if build != nil {
		s.createdAt[build.GetId()] = build.GetCreatedAt().AsTime()
	}
}

// Cancel cancels a build. It fails if another build has taken the id.
func (c *Client) Cancel(ctx context.Context, id uint64) error {
	if _, err := c.Build(ctx, id); err != nil {
		return err
	}
	_, err := c.CancelBuild(ctx, &kilnv1.CancelBuildRequest{Id: id})
	return err
}
