// Package catalog keeps the stored recipes and their revisions.
package catalog

import (
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	Store  *store.Store
	Limits *kilnv1.Limits
}

// Push checks a recipe, and stores it as a new revision.
func (c *Catalog) Push(caller *kilnv1.Token, request *kilnv1.PushRecipeRequest) (*kilnv1.PushRecipeResponse, error) {
	file := request.GetFile()
	parsed, err := recipe.Parse(file.GetPath(), file.GetText(), c.Limits.GetRecipeBytes())
	if err != nil {
		return nil, err
	}
	name := cmp.Or(parsed.Name, request.GetDefaultName())
	if recipe.CheckName(name) != nil {
		return nil, refusal.New(refusal.Invalid, "%s: a stored recipe needs a name; add a line like 'name: ucx'", file.GetPath())
	}
	pushed := &kilnv1.Recipe{Name: name, Text: file.GetText(), Author: caller.GetUser(), CreatedAt: timestamppb.Now()}
	stored, err := c.Store.AddRecipe(pushed)
	return &kilnv1.PushRecipeResponse{Recipe: stored, Unchanged: stored != pushed}, err
}

// Get returns one revision; for revision 0, the one in use.
func (c *Catalog) Get(name string, revision uint32) (*kilnv1.Recipe, error) {
	stored, err := c.Store.Recipe(name, revision)
	if revision != 0 && errors.Is(err, store.ErrNotFound) {
		return nil, refusal.New(refusal.NotFound, "no recipe %q has a revision %d; see 'kiln recipe history'", name, revision)
	}
	return stored, explainNotFound(name, err)
}

// Parsed returns the recipe that is in use under a name, and its revision.
func (c *Catalog) Parsed(name string) (*recipe.Recipe, uint32, error) {
	stored, err := c.Get(name, 0)
	if err != nil {
		return nil, 0, err
	}
	parsed, err := recipe.Parse("recipe "+stored.GetName(), stored.GetText(), c.Limits.GetRecipeBytes())
	if err == nil {
		parsed.Name = stored.GetName()
	}
	return parsed, stored.GetRevision(), err
}

// List returns the revision in use of each recipe, without its text.
func (c *Catalog) List() ([]*kilnv1.Recipe, error) {
	recipes, err := c.Store.Recipes()
	return withoutTexts(recipes), err
}

// History returns a recipe's revisions, the newest first, without their texts.
func (c *Catalog) History(name string) ([]*kilnv1.Recipe, error) {
	revisions, err := c.Store.RecipeRevisions(name)
	if err == nil && len(revisions) == 0 {
		err = store.ErrNotFound
	}
	slices.Reverse(revisions)
	return withoutTexts(revisions), explainNotFound(name, err)
}

// Remove takes a recipe out of use.
func (c *Catalog) Remove(name string) error { return explainNotFound(name, c.Store.RemoveRecipe(name)) }

func withoutTexts(recipes []*kilnv1.Recipe) []*kilnv1.Recipe {
	for _, r := range recipes {
		r.Text = nil
	}
	return recipes
}

func explainNotFound(name string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return refusal.New(refusal.NotFound, "no recipe is named %q; 'kiln recipe ls' lists them", name)
	}
	return err
}
