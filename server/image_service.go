package server

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

type imageService struct {
	kilnv1.UnimplementedImageServiceServer
	farm   *farm.Farm
	store  *store.Store
	images *images.Images
}

func (s imageService) ListImages(context.Context, *kilnv1.ListImagesRequest) (*kilnv1.ListImagesResponse, error) {
	return &kilnv1.ListImagesResponse{Images: s.images.List()}, nil
}

func (s imageService) PullImage(ctx context.Context, request *kilnv1.PullImageRequest) (*kilnv1.PullImageResponse, error) {
	name, err := s.images.Resolve(ctx, request.GetReference())
	if err != nil {
		return nil, err
	}
	arches, err := s.archesToPull(name, request.GetArches())
	if err != nil {
		return nil, err
	}
	var pulls []*images.Pull
	for _, arch := range arches {
		pulls = append(pulls, s.images.Pull(name, arch))
	}
	err = images.Await(ctx, pulls, true)
	if pulling, ok := errors.AsType[*images.PullingError](err); ok {
		return &kilnv1.PullImageResponse{Pulling: pulling.Progress}, nil
	} else if err != nil {
		return nil, err
	}
	var pulled []*kilnv1.Image
	for _, p := range pulls {
		pulled = append(pulled, p.Image())
	}
	return &kilnv1.PullImageResponse{Images: images.Public(pulled)}, nil
}

// archesToPull checks the architectures that were asked for. With none, it returns those of the image that the farm has.
func (s imageService) archesToPull(name *kilnv1.ImageName, asked []string) (arches []string, _ error) {
	for _, text := range asked {
		arch, _ := recipe.Arch(text)
		if !slices.Contains(name.GetArches(), arch) {
			return nil, refusal.New(refusal.Invalid, "the image %s is not for %.40s, but for %s", name.GetReference(), text, strings.Join(name.GetArches(), " and "))
		}
		arches = append(arches, arch)
	}
	if len(asked) > 0 {
		return arches, nil
	}
	arches = slices.DeleteFunc(slices.Clone(name.GetArches()), func(arch string) bool { return s.farm.MissingHardware(&kilnv1.Requirements{Arch: arch}) != "" })
	if len(arches) == 0 {
		return name.GetArches(), nil
	}
	return arches, nil
}

func (s imageService) RemoveImage(_ context.Context, request *kilnv1.RemoveImageRequest) (*kilnv1.RemoveImageResponse, error) {
	active, err := s.store.ActiveBuilds()
	if err != nil {
		return nil, err
	}
	users := images.Users{}
	for _, build := range active {
		users.Add(build)
	}
	removed, err := s.images.Remove(request.GetReference(), users)
	return &kilnv1.RemoveImageResponse{Images: images.Public(removed)}, err
}
