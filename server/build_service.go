package server

import (
	"context"
	"errors"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/guard"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/results"
)

type buildService struct {
	kilnv1.UnimplementedBuildServiceServer
	farm      *farm.Farm
	intake    *intake.Intake
	results   *results.Reader
	histories *githistory.Broker
	guards    *guard.Guards
}

func (s buildService) SubmitBuild(ctx context.Context, request *kilnv1.SubmitBuildRequest) (*kilnv1.SubmitBuildResponse, error) {
	return submitted(s.intake.Submit(ctx, callerWithAddress(ctx), request))
}

func submitted(build *kilnv1.Build, missing []blob.Digest, err error) (*kilnv1.SubmitBuildResponse, error) {
	if errors.Is(err, intake.ErrNeedsHistory) {
		return &kilnv1.SubmitBuildResponse{NeedsHistory: true}, nil
	} else if pulling, ok := errors.AsType[*images.PullingError](err); ok {
		return &kilnv1.SubmitBuildResponse{Pulling: pulling.Progress}, nil
	}
	return &kilnv1.SubmitBuildResponse{Build: build, Missing: blob.Fields(missing)}, err
}

func (s buildService) OfferHistory(request *kilnv1.OfferHistoryRequest, stream kilnv1.BuildService_OfferHistoryServer) error {
	return s.histories.Offer(stream.Context(), callerOf(stream.Context()), request, stream.Send)
}

func (s buildService) SupplyHistory(ctx context.Context, request *kilnv1.SupplyHistoryRequest) (*kilnv1.SupplyHistoryResponse, error) {
	missing, err := s.histories.Supply(callerOf(ctx), request)
	return &kilnv1.SupplyHistoryResponse{Missing: blob.Fields(missing)}, err
}

func (s buildService) RetryBuild(ctx context.Context, request *kilnv1.RetryBuildRequest) (*kilnv1.RetryBuildResponse, error) {
	build, err := s.intake.Retry(ctx, callerWithAddress(ctx), request)
	if err == nil {
		err = s.guards.RecordRetry(build)
	}
	return &kilnv1.RetryBuildResponse{Build: build}, err
}

func (s buildService) CancelBuild(ctx context.Context, request *kilnv1.CancelBuildRequest) (*kilnv1.CancelBuildResponse, error) {
	build, err := s.farm.Cancel(callerOf(ctx), request.GetId())
	return &kilnv1.CancelBuildResponse{Build: build}, err
}

func (s buildService) PinBuild(ctx context.Context, request *kilnv1.PinBuildRequest) (*kilnv1.PinBuildResponse, error) {
	build, err := s.farm.Pin(callerOf(ctx), request)
	return &kilnv1.PinBuildResponse{Build: build}, err
}

func (s buildService) GetBuild(_ context.Context, request *kilnv1.GetBuildRequest) (*kilnv1.GetBuildResponse, error) {
	build, err := s.farm.Build(request.GetId())
	return &kilnv1.GetBuildResponse{Build: build}, err
}

func (s buildService) ListBuilds(ctx context.Context, request *kilnv1.ListBuildsRequest) (*kilnv1.ListBuildsResponse, error) {
	if request.GetCheckout() != "" {
		request.Owner = callerOf(ctx).GetUser()
	}
	return s.farm.Builds(request)
}

func (s buildService) WatchBuild(request *kilnv1.WatchBuildRequest, stream kilnv1.BuildService_WatchBuildServer) error {
	return s.farm.Watch(stream.Context(), request, stream.Send)
}

func (s buildService) ReadLog(request *kilnv1.ReadLogRequest, stream kilnv1.BuildService_ReadLogServer) error {
	return s.results.ReadLog(stream.Context(), request, func(offset int64, data []byte) error {
		return stream.Send(&kilnv1.ReadLogResponse{Offset: offset, Data: data})
	})
}

func (s buildService) DownloadOutputs(request *kilnv1.DownloadOutputsRequest, stream kilnv1.BuildService_DownloadOutputsServer) error {
	return s.results.SendOutputs(request.GetId(), request.GetJob(), func(chunk []byte) error {
		return stream.Send(&kilnv1.DownloadOutputsResponse{Data: chunk})
	})
}
