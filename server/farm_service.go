package server

import (
	"context"

	"github.com/kiln/kiln/internal/buildinfo"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/shells"
)

type farmService struct {
	kilnv1.UnimplementedFarmServiceServer
	farm   *farm.Farm
	limits *kilnv1.Limits
	shells *shells.Shells
}

func (s farmService) GetFarm(ctx context.Context, _ *kilnv1.GetFarmRequest) (*kilnv1.GetFarmResponse, error) {
	return &kilnv1.GetFarmResponse{
		Version: buildinfo.Version(), Caller: callerOf(ctx), Limits: s.limits, ActiveBuilds: int32(s.farm.ActiveBuilds()),
		OpenShells: int32(s.shells.Count()),
	}, nil
}
