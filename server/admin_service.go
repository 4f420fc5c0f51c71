package server

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/secrets"
	"github.com/kiln/kiln/server/internal/store"
)

type adminService struct {
	kilnv1.UnimplementedAdminServiceServer
	server *Server
}

func (s adminService) Backup(_ *kilnv1.BackupRequest, stream kilnv1.AdminService_BackupServer) error {
	// At its start, since even a part holds the CA's key.
	s.server.farm.Record(callerWithAddress(stream.Context()).TrailEvent("Backup", ""))
	// A backup blocks pruning, so it is abandoned if its caller stops reading, even though Send is still waiting.
	chunks := make(chan []byte)
	w := transport.ChunkWriter(func(chunk []byte) error {
		select {
		case chunks <- chunk:
			return nil
		case <-time.After(10 * s.server.config.Lease):
			return status.Error(codes.DeadlineExceeded, "the backup was not read for too long, and was given up")
		}
	})
	var backupErr, sendErr error
	go func() {
		defer close(chunks)
		backupErr = cmp.Or(s.server.keeper.Backup(stream.Context(), w, auth.CertFile, auth.KeyFile, adminTokenFile, store.ReleaseKeyFile, secrets.KeyFile), w.Flush())
	}()
	for chunk := range chunks {
		sendErr = cmp.Or(sendErr, stream.Send(&kilnv1.BackupResponse{Data: chunk}))
	}
	return cmp.Or(sendErr, backupErr)
}

func (s adminService) CheckStore(ctx context.Context, _ *kilnv1.CheckStoreRequest) (*kilnv1.CheckStoreResponse, error) {
	return s.server.keeper.Check(ctx)
}

func (s adminService) Prune(ctx context.Context, _ *kilnv1.PruneRequest) (*kilnv1.PruneResponse, error) {
	return s.server.prune(ctx)
}

func (s adminService) ListAuditEvents(_ context.Context, request *kilnv1.ListAuditEventsRequest) (*kilnv1.ListAuditEventsResponse, error) {
	const largestPage = 1000
	count := int(request.GetPageSize())
	if count <= 0 || count > largestPage {
		count = largestPage
	}
	events, next, err := s.server.store.TrailEvents(request.GetBeforeId(), count, request.GetUser())
	return &kilnv1.ListAuditEventsResponse{Events: events, NextBeforeId: next}, err
}
