package server

import (
	"cmp"
	"context"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/releases"
)

type releaseService struct {
	kilnv1.UnimplementedReleaseServiceServer
	releases *releases.Manager
}

func (s releaseService) CreateRelease(ctx context.Context, request *kilnv1.CreateReleaseRequest) (*kilnv1.CreateReleaseResponse, error) {
	release, build, missing, err := s.releases.Create(ctx, callerWithAddress(ctx), request)
	reply, err := submitted(build, missing, err)
	return &kilnv1.CreateReleaseResponse{Release: release, Build: reply}, err
}

func (s releaseService) CancelRelease(ctx context.Context, request *kilnv1.CancelReleaseRequest) (*kilnv1.CancelReleaseResponse, error) {
	release, err := s.releases.Cancel(ctx, callerOf(ctx).GetUser(), request.GetName())
	return &kilnv1.CancelReleaseResponse{Release: release}, err
}

func (s releaseService) GetRelease(_ context.Context, request *kilnv1.GetReleaseRequest) (*kilnv1.GetReleaseResponse, error) {
	release, err := s.releases.Get(request.GetName())
	return &kilnv1.GetReleaseResponse{Release: release}, err
}

func (s releaseService) ListReleases(context.Context, *kilnv1.ListReleasesRequest) (*kilnv1.ListReleasesResponse, error) {
	all, err := s.releases.List()
	return &kilnv1.ListReleasesResponse{Releases: all}, err
}

func (s releaseService) WatchRelease(request *kilnv1.WatchReleaseRequest, stream kilnv1.ReleaseService_WatchReleaseServer) error {
	return s.releases.Watch(stream.Context(), request.GetName(), func(release *kilnv1.Release) error {
		return stream.Send(&kilnv1.WatchReleaseResponse{Release: release})
	})
}

func (s releaseService) DownloadReleaseFile(request *kilnv1.DownloadReleaseFileRequest, stream kilnv1.ReleaseService_DownloadReleaseFileServer) error {
	w := transport.ChunkWriter(func(chunk []byte) error { return stream.Send(&kilnv1.DownloadReleaseFileResponse{Data: chunk}) })
	return cmp.Or(s.releases.WriteFile(w, request.GetName(), request.GetFile()), w.Flush())
}

func (s releaseService) GetReleaseKey(context.Context, *kilnv1.GetReleaseKeyRequest) (*kilnv1.GetReleaseKeyResponse, error) {
	key, err := s.releases.PublicKey()
	if err != nil {
		return nil, err
	}
	return &kilnv1.GetReleaseKeyResponse{PublicKey: string(key.PEM())}, nil
}
