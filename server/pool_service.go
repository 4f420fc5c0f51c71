package server

import (
	"context"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
)

type poolService struct {
	kilnv1.UnimplementedPoolServiceServer
	farm *farm.Farm
}

func (s poolService) OpenPool(ctx context.Context, request *kilnv1.OpenPoolRequest) (*kilnv1.OpenPoolResponse, error) {
	pool, err := s.farm.Pools.Open(callerOf(ctx), request)
	return &kilnv1.OpenPoolResponse{Pool: pool}, err
}

func (s poolService) SyncPool(ctx context.Context, request *kilnv1.SyncPoolRequest) (*kilnv1.SyncPoolResponse, error) {
	return s.farm.Pools.Sync(callerOf(ctx), request)
}

func (s poolService) EndAllocation(ctx context.Context, _ *kilnv1.EndAllocationRequest) (*kilnv1.EndAllocationResponse, error) {
	return &kilnv1.EndAllocationResponse{}, s.farm.Pools.EndAllocation(callerOf(ctx))
}

func (s poolService) ListPools(context.Context, *kilnv1.ListPoolsRequest) (*kilnv1.ListPoolsResponse, error) {
	return &kilnv1.ListPoolsResponse{Offers: s.farm.Pools.Offers()}, nil
}

func (s poolService) RemovePool(_ context.Context, request *kilnv1.RemovePoolRequest) (*kilnv1.RemovePoolResponse, error) {
	return &kilnv1.RemovePoolResponse{}, s.farm.Pools.Remove(request.GetName())
}
