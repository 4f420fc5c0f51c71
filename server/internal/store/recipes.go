package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func recipePrefix(name string) []byte { return []byte(name + "\x00") }

func recipeKey(name string, revision uint32) []byte {
	return binary.BigEndian.AppendUint32(recipePrefix(name), revision)
}

// newestRecipe returns a recipe's newest revision, even if the recipe was removed.
func newestRecipe(tx *bolt.Tx, name string) (*kilnv1.Recipe, error) {
	key, data := lastBefore(tx.Bucket(recipesBucket).Cursor(), recipeKey(name, math.MaxUint32))
	if !bytes.HasPrefix(key, recipePrefix(name)) {
		return nil, ErrNotFound
	}
	return decode[kilnv1.Recipe](data)
}

func recipeInUse(tx *bolt.Tx, name string) (*kilnv1.Recipe, error) {
	recipe, err := newestRecipe(tx, name)
	if recipe.GetRemoved() {
		return nil, ErrNotFound
	}
	return recipe, err
}

// AddRecipe stores recipe as the next revision of its name, and returns it.
// If the revision in use has the same text, it returns that one instead.
func (s *Store) AddRecipe(recipe *kilnv1.Recipe) (stored *kilnv1.Recipe, err error) {
	err = s.db.Update(func(tx *bolt.Tx) error {
		newest, err := newestRecipe(tx, recipe.GetName())
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if err == nil && !newest.GetRemoved() && bytes.Equal(newest.GetText(), recipe.GetText()) {
			stored = newest
			return nil
		}
		stored, recipe.Revision = recipe, newest.GetRevision()+1
		return put(tx, recipesBucket, recipeKey(recipe.GetName(), recipe.GetRevision()), recipe)
	})
	return stored, err
}

// Recipe returns one revision; for revision 0, the one in use.
func (s *Store) Recipe(name string, revision uint32) (*kilnv1.Recipe, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.Recipe, error) {
		if revision == 0 {
			return recipeInUse(tx, name)
		}
		return get[kilnv1.Recipe](tx, recipesBucket, recipeKey(name, revision))
	})
}

// Recipes returns the revision in use of each recipe, by name.
func (s *Store) Recipes() ([]*kilnv1.Recipe, error) {
	return view(s, func(tx *bolt.Tx) (recipes []*kilnv1.Recipe, _ error) {
		cursor := tx.Bucket(recipesBucket).Cursor()
		for key, _ := cursor.First(); key != nil; {
			name, _, _ := bytes.Cut(key, []byte{0})
			recipe, err := newestRecipe(tx, string(name))
			if err != nil {
				return nil, err
			}
			if !recipe.GetRemoved() {
				recipes = append(recipes, recipe)
			}
			key, _ = cursor.Seek(recipeKey(recipe.GetName(), math.MaxUint32))
		}
		return recipes, nil
	})
}

// RecipeRevisions returns every revision, the oldest first.
func (s *Store) RecipeRevisions(name string) ([]*kilnv1.Recipe, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.Recipe, error) {
		return withPrefix[kilnv1.Recipe](tx, recipesBucket, recipePrefix(name))
	})
}

// RemoveRecipe takes a recipe out of use, and keeps its revisions.
func (s *Store) RemoveRecipe(name string) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		recipe, err := recipeInUse(tx, name)
		if err != nil {
			return err
		}
		recipe.Removed = true
		return put(tx, recipesBucket, recipeKey(name, recipe.GetRevision()), recipe)
	})
}
