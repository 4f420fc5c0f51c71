package guard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/mirror"
	"github.com/kiln/kiln/server/internal/refusal"
)

// chooseRecipe decides between a stored recipe and the repository's own, and names the recipe.
func (gs *Guards) chooseRecipe(ctx context.Context, s *kilnv1.Guard, secrets *kilnv1.GuardSecrets) error {
	address, err := mirror.Parse(s.GetRepository())
	if err != nil {
		return err
	}
	if file := s.GetRecipeFile(); file != "" {
		if s.RecipeFile, s.OwnRecipe = path.Clean(file), true; !fs.ValidPath(s.GetRecipeFile()) {
			return errors.New("--recipe-file takes a path inside the repository, like ci/kiln.yaml")
		}
	}
	if s.GetRecipeName() != "" {
		return recipe.CheckName(s.GetRecipeName())
	}
	s.RecipeName = path.Base(address.Project())
	if _, err := gs.Catalog.Get(s.GetRecipeName(), 0); !s.GetOwnRecipe() && !errtype.Is[*refusal.Error](err) {
		return err
	}
	scratch, err := os.MkdirTemp(gs.DataDir, "peek-")
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(scratch) }()
	repository := &mirror.Cache{Repository: address, Token: secrets.GetForgeToken(), Forbidden: gs.DataDir}
	text, err := repository.Peek(ctx, scratch, recipeFiles(s)...)
	if err != nil {
		return err
	}
	own, err := recipe.Parse(recipeFiles(s)[0], text, gs.Limits.GetRecipeBytes())
	if err == nil {
		s.OwnRecipe, s.RecipeName = true, cmp.Or(own.Name, s.GetRecipeName())
	}
	return err
}

func recipeFiles(settings *kilnv1.Guard) []string {
	if file := settings.GetRecipeFile(); file != "" {
		return []string{file}
	}
	return recipe.FileNames
}

func (gs *Guards) checkRecipe(settings *kilnv1.Guard) error {
	if settings.GetOwnRecipe() {
		return nil
	}
	parsed, _, err := gs.Catalog.Parsed(settings.GetRecipeName())
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refusal.New(refusal.Invalid, "%v. Store one with 'kiln recipe push', or leave out --recipe to use the repository's own", refused)
	} else if err != nil {
		return err
	}
	anyTree := &kilnv1.Project{Name: parsed.Name, System: recipe.Autotools} // It has every step.
	_, err = parsed.Expand(anyTree, overridesOf(settings, settings.GetTargets()), int(gs.Limits.GetJobsPerBuild()))
	return err
}

// readRecipe returns a commit's own recipe. As for 'kiln build', a commit needs none unless a file is named.
func (g *guard) readRecipe(files fs.FS) (*kilnv1.RecipeFile, error) {
	for _, name := range recipeFiles(g.settings) {
		file, err := files.Open(name)
		if errors.Is(err, fs.ErrNotExist) && g.settings.GetRecipeFile() == "" {
			continue
		}
		var text []byte
		if err == nil {
			text, err = io.ReadAll(io.LimitReader(file, g.Limits.GetRecipeBytes()+1))
			_ = file.Close() // It was only read.
		}
		if cause, failed := errors.AsType[*fs.PathError](err); failed {
			return nil, &recipe.Error{File: name, Cause: "this commit's recipe cannot be read: " + cause.Err.Error()}
		}
		return &kilnv1.RecipeFile{Path: name, Text: text}, err
	}
	return nil, nil //nolint:nilnil // It has none.
}

// digestOf ignores the ends of lines, which git may have converted.
func digestOf(text []byte) []byte {
	sum := sha256.Sum256(bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	return sum[:]
}

// recipeNotes names the branches whose own recipe is not the stored one that they are built with.
func (g *guard) recipeNotes(refs []*kilnv1.GuardRef) []string {
	stored, err := g.Catalog.Get(g.settings.GetRecipeName(), 0)
	if err != nil || g.settings.GetOwnRecipe() {
		return nil
	}
	var branches []string
	for _, ref := range refs {
		if own := ref.GetRecipeDigest(); own != nil && ref.GetKind() == branch && !bytes.Equal(own, digestOf(stored.GetText())) {
			branches = append(branches, ref.GetName())
		}
	}
	if len(branches) == 0 {
		return nil
	}
	const few = 4
	return []string{fmt.Sprintf("the kiln.yaml of %s differs from the stored recipe %s; store it with 'kiln recipe push', or add the guard again with --replace --recipe-file kiln.yaml",
		prose.FirstFew(branches, few, ", "), stored.GetName())}
}
