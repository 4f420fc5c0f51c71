package submit

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/cas/blob"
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
	host, _ := os.Hostname()
	request := &kilnv1.SubmitBuildRequest{Project: recipe.Detect(os.DirFS(p.files), filepath.Base(p.dir)), Overrides: &o.Overrides,
		Priority: o.priority, Supersede: o.Supersede, Checkout: blob.Sum([]byte(host + ":" + p.dir)).String()[:16]}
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
		if above := source.Above(filepath.Dir(p.dir), worktree.RecipeFiles...); above != "" {
			s.Status.Linef("This builds %s alone, and without the recipe in %s.", p.dir, above)
		}
		return nil
	}
	file, err := ReadRecipe(s.App, path, p.limits)
	request.Recipe = &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: file}
	return err
}
