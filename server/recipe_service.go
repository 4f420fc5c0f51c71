package server

import (
	"context"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/catalog"
)

type recipeService struct {
	kilnv1.UnimplementedRecipeServiceServer
	catalog *catalog.Catalog
}

func (s recipeService) PushRecipe(ctx context.Context, request *kilnv1.PushRecipeRequest) (*kilnv1.PushRecipeResponse, error) {
	return s.catalog.Push(callerOf(ctx), request)
}

func (s recipeService) GetRecipe(_ context.Context, request *kilnv1.GetRecipeRequest) (*kilnv1.GetRecipeResponse, error) {
	recipe, err := s.catalog.Get(request.GetName(), request.GetRevision())
	return &kilnv1.GetRecipeResponse{Recipe: recipe}, err
}

func (s recipeService) ListRecipes(context.Context, *kilnv1.ListRecipesRequest) (*kilnv1.ListRecipesResponse, error) {
	recipes, err := s.catalog.List()
	return &kilnv1.ListRecipesResponse{Recipes: recipes}, err
}

func (s recipeService) ListRecipeRevisions(_ context.Context, request *kilnv1.ListRecipeRevisionsRequest) (*kilnv1.ListRecipeRevisionsResponse, error) {
	revisions, err := s.catalog.History(request.GetName())
	return &kilnv1.ListRecipeRevisionsResponse{Revisions: revisions}, err
}

func (s recipeService) RemoveRecipe(_ context.Context, request *kilnv1.RemoveRecipeRequest) (*kilnv1.RemoveRecipeResponse, error) {
	return &kilnv1.RemoveRecipeResponse{}, s.catalog.Remove(request.GetName())
}
