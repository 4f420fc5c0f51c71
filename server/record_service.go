package server

import (
	"context"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/results"
)

type recordService struct {
	kilnv1.UnimplementedRecordServiceServer
	results *results.Reader
}

func (s recordService) GetJobRecord(ctx context.Context, request *kilnv1.GetJobRecordRequest) (*kilnv1.GetJobRecordResponse, error) {
	return s.results.JobRecord(callerOf(ctx), request)
}

func (s recordService) DownloadInstalled(request *kilnv1.DownloadInstalledRequest, stream kilnv1.RecordService_DownloadInstalledServer) error {
	return s.results.SendInstalled(request, func(chunk []byte) error {
		return stream.Send(&kilnv1.DownloadInstalledResponse{Data: chunk})
	})
}

func (s recordService) ListTests(request *kilnv1.ListTestsRequest, stream kilnv1.RecordService_ListTestsServer) error {
	return s.results.SendTests(request, func(page []*kilnv1.TestResult) error { return stream.Send(&kilnv1.ListTestsResponse{Tests: page}) })
}

func (s recordService) GetTestHistory(_ context.Context, request *kilnv1.GetTestHistoryRequest) (*kilnv1.GetTestHistoryResponse, error) {
	return s.results.TestHistory(request)
}

func (s recordService) DownloadRecord(request *kilnv1.DownloadRecordRequest, stream kilnv1.RecordService_DownloadRecordServer) error {
	return s.results.SendRecord(callerOf(stream.Context()), request, func(chunk []byte) error {
		return stream.Send(&kilnv1.DownloadRecordResponse{Data: chunk})
	})
}
