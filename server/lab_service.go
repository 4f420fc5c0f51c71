package server

import (
	"context"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
)

type labService struct {
	kilnv1.UnimplementedLabServiceServer
	farm *farm.Farm
}

func (s labService) GetQueue(_ context.Context, request *kilnv1.GetQueueRequest) (*kilnv1.GetQueueResponse, error) {
	return s.farm.Queue(request.GetUser()), nil
}

func (s labService) GetFreeNodes(ctx context.Context, request *kilnv1.GetFreeNodesRequest) (*kilnv1.GetFreeNodesResponse, error) {
	return &kilnv1.GetFreeNodesResponse{Nodes: int32(s.farm.FreeNodes(callerOf(ctx).GetUser(), request.GetRequirements()))}, nil
}

func (s labService) CreateReservation(ctx context.Context, request *kilnv1.CreateReservationRequest) (*kilnv1.CreateReservationResponse, error) {
	return s.farm.Reservations.Reserve(callerOf(ctx), request)
}

func (s labService) ListReservations(context.Context, *kilnv1.ListReservationsRequest) (*kilnv1.ListReservationsResponse, error) {
	return &kilnv1.ListReservationsResponse{Reservations: s.farm.Reservations.List()}, nil
}

func (s labService) ExtendReservation(ctx context.Context, request *kilnv1.ExtendReservationRequest) (*kilnv1.ExtendReservationResponse, error) {
	extended, err := s.farm.Reservations.Extend(callerOf(ctx), request.GetId(), request.GetDuration().AsDuration())
	return &kilnv1.ExtendReservationResponse{Reservation: extended}, err
}

func (s labService) ReleaseReservation(ctx context.Context, request *kilnv1.ReleaseReservationRequest) (*kilnv1.ReleaseReservationResponse, error) {
	released, err := s.farm.Reservations.Release(callerOf(ctx), request.GetId())
	return &kilnv1.ReleaseReservationResponse{Reservation: released}, err
}

func (s labService) GetUsage(_ context.Context, request *kilnv1.GetUsageRequest) (*kilnv1.GetUsageResponse, error) {
	rows, err := s.farm.Usage(request)
	return &kilnv1.GetUsageResponse{Rows: rows}, err
}
