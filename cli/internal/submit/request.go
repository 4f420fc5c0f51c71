package submit

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReadRecipe reads no more of a file than the limit allows.
func ReadRecipe(a *app.App, path string, limits *kilnv1.Limits) (*kilnv1.RecipeFile, error) {
	file, name := a.In, "stdin"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, exit.Usagef("the recipe: %w", err)
		}
		defer opened.Close()
		file, name = opened, strings.ToValidUTF8(path, "?")
	}
	text, err := io.ReadAll(io.LimitReader(file, limits.GetRecipeBytes()+1))
	if err != nil {
		return nil, exit.Usagef("the recipe: %w", err)
	}
	return &kilnv1.RecipeFile{Path: name, Text: text}, recipe.CheckSize(name, int64(len(text)), limits.GetRecipeBytes())
}

// Request returns a build's request, with everything but the tree.
func (s *Submitter) Request(o *Options, p Project) (*kilnv1.SubmitBuildRequest, error) {
	if o.Overrides.GetTests() != nil && isTooOld(p.limits) {
		return nil, errors.New("the coordinator is too old for 'kiln test'; ask its admin to upgrade it, or use 'kiln build --until check'")
	}
	request := &kilnv1.SubmitBuildRequest{Project: recipe.Detect(os.DirFS(p.files), filepath.Base(p.dir)), Overrides: &o.Overrides,
		Priority: o.priority, Supersede: o.Supersede, Checkout: worktree.CheckoutID(p.dir)}
	request.PreferredArch, _ = recipe.Arch(runtime.GOARCH) // On any other there is no preference.
	return request, s.chooseRecipe(request, o, p)
}

func (s *Submitter) chooseRecipe(request *kilnv1.SubmitBuildRequest, o *Options, p Project) error {
	if o.recipe != "" {
		request.Recipe = &kilnv1.SubmitBuildRequest_RecipeName{RecipeName: o.recipe}
		return nil
	}
	path := cmp.Or(o.file, worktree.RecipeIn(p.files), worktree.RecipeIn(p.dir)) // A commit may be older than the recipe.
	if path == "" {
		if above := source.Above(filepath.Dir(p.dir), recipe.FileNames...); above != "" {
			s.Status.Linef("This builds %s alone, and without the recipe in %s.", p.dir, above)
		}
		return nil
	}
	file, err := ReadRecipe(s.App, path, p.limits)
	request.Recipe = &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: file}
	return err
}

// isTooOld reports whether a coordinator would silently ignore the options for images and tests. It has no limit for images either.
func isTooOld(limits *kilnv1.Limits) bool { return limits.GetImageBytes() == 0 }
