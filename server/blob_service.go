package server

import (
	"context"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
)

type blobService struct {
	kilnv1.UnimplementedBlobServiceServer
	content *content.Store
}

func (s blobService) FindMissingBlobs(_ context.Context, request *kilnv1.FindMissingBlobsRequest) (*kilnv1.FindMissingBlobsResponse, error) {
	digests, err := parseDigests(request.GetDigests())
	return &kilnv1.FindMissingBlobsResponse{Missing: blob.Fields(s.content.Blobs.Missing(digests))}, err
}

func (s blobService) UploadBlobs(stream kilnv1.BlobService_UploadBlobsServer) error {
	if err := s.content.Receive(transport.ChunkReader(stream.Recv)); err != nil {
		return err
	}
	return stream.SendAndClose(&kilnv1.UploadBlobsResponse{})
}

func parseDigests(fields [][]byte) ([]blob.Digest, error) {
	digests, err := blob.ParseAll(fields)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	return digests, nil
}
