package build

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/recipe"
)

// InitCommand is 'kiln init'.
func InitCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Write a commented kiln.yaml for a tree",
		Long:              "Write a commented kiln.yaml from what the tree holds: its build system, its name, and the SDKs that it can use.",
		Example:           "  kiln init\n  kiln init ~/src/ucx",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Dirs,
		RunE:              a.Run(func(_ context.Context, a *app.App, args []string) error { return initTree(a, append(args, "")[0]) }),
	}
}

func initTree(a *app.App, given string) error {
	dir, err := worktree.Find(given)
	if err != nil {
		return err
	}
	if existing := worktree.RecipeIn(dir); existing != "" {
		return exit.Usagef("%s exists already; edit it, or move it away first", existing)
	}
	path, detected := filepath.Join(dir, recipe.FileName), recipe.Detect(os.DirFS(dir), filepath.Base(dir))
	var text bytes.Buffer
	if err := recipe.WriteStarter(&text, os.DirFS(dir), detected); err != nil {
		return err
	}
	if err := os.WriteFile(path, text.Bytes(), 0o666); err != nil {
		return exit.AsUsage(err)
	}
	return app.Output(a, struct {
		File   string `json:"file"`
		Name   string `json:"name"`
		System string `json:"system"`
	}{path, detected.GetName(), detected.GetSystem()}, func() { a.Out.Linef("Wrote %s. Look it over, and run 'kiln build'.", worktree.ShortPath(path)) })
}
