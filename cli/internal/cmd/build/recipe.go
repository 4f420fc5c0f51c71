package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/submit"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// RecipeCommand is 'kiln recipe'.
func RecipeCommand(a *app.App) *cobra.Command {
	names := complete.FromFarm(a, complete.RecipeNames)
	var revision uint32
	show := &cobra.Command{
		Use: "show NAME", Short: "Print a stored recipe", Example: "  kiln recipe show ucx --revision 3", Args: cmdline.Takes("NAME"), ValidArgsFunction: names,
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			return showRecipe(ctx, a, args[0], revision)
		}),
	}
	show.Flags().Uint32Var(&revision, "revision", 0, "print revision `N`, and not the newest")
	return cmdline.Parent("recipe", "Keep recipes on the coordinator", "  kiln recipe push kiln.yaml\n  kiln build --recipe ucx",
		&cobra.Command{
			Use: "push FILE", Short: "Store a recipe, or a new revision of it", Example: "  kiln recipe push ci/ucx.yaml",
			Long: "Check a recipe and store it under its name. One with no name takes that of its file, or for a kiln.yaml, of its project.",
			Args: cmdline.Takes("FILE"), RunE: a.RunOnFarm(pushRecipe),
		},
		&cobra.Command{Use: "ls", Short: "List the stored recipes", Example: "  kiln recipe ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listRecipes)},
		show, schemaCommand(a),
		&cobra.Command{
			Use: "history NAME", Short: "List a recipe's revisions", Example: "  kiln recipe history ucx",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(recipeHistory),
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Take a recipe out of use; its revisions stay", Example: "  kiln recipe rm ucx",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(removeRecipe),
		},
	)
}

func pushRecipe(ctx context.Context, a *app.App, args []string) error {
	farm, err := a.Farm.Farm(ctx)
	if err != nil {
		return err
	}
	file, err := submit.ReadRecipe(a, args[0], farm.GetLimits())
	if err != nil {
		return err
	}
	reply, err := a.Farm.PushRecipe(ctx, &kilnv1.PushRecipeRequest{File: file, DefaultName: defaultRecipeName(args[0])})
	if err != nil {
		return err
	}
	stored, format := reply.GetRecipe(), "Stored %s as revision %d."
	if reply.GetUnchanged() {
		format = "%s is unchanged, at revision %d."
	}
	return app.Output(a, view.OfRecipe(stored), func() { a.Out.Linef(format, stored.GetName(), stored.GetRevision()) })
}

func defaultRecipeName(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if dir, err := filepath.Abs(filepath.Dir(path)); err == nil && name == "kiln" {
		return recipe.Detect(os.DirFS(dir), filepath.Base(dir)).GetName()
	}
	return strings.ToValidUTF8(name, "?")
}

func listRecipes(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListRecipes(ctx, &kilnv1.ListRecipesRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetRecipes(), view.OfRecipe, "No stored recipes. 'kiln recipe push FILE' stores one.", recipeTable)
}

func recipeHistory(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.ListRecipeRevisions(ctx, &kilnv1.ListRecipeRevisionsRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetRevisions(), view.OfRecipe, "No revisions.", recipeTable)
}

func recipeTable(out *term.Stream, recipes []*kilnv1.Recipe) {
	out.Table([]string{"NAME", "REVISION", "AUTHOR", "PUSHED"}, view.Each(recipes, func(r *kilnv1.Recipe) []string {
		pushed := humanize.Time(r.GetCreatedAt().AsTime())
		if r.GetRemoved() {
			pushed += ", and then removed"
		}
		return []string{r.GetName(), fmt.Sprint(r.GetRevision()), r.GetAuthor(), pushed}
	}))
}

func showRecipe(ctx context.Context, a *app.App, name string, revision uint32) error {
	reply, err := a.Farm.GetRecipe(ctx, &kilnv1.GetRecipeRequest{Name: name, Revision: revision})
	if err != nil {
		return err
	}
	text := string(reply.GetRecipe().GetText())
	if a.Out.IsTerminal {
		text = term.Clean(text, false)
	}
	return app.Output(a, view.OfRecipe(reply.GetRecipe()), func() { fmt.Fprint(a.Out, text) })
}

func removeRecipe(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RemoveRecipe(ctx, &kilnv1.RemoveRecipeRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Removed", args[0])
}
