// Package complete suggests arguments for shell completion.
package complete

import (
	"context"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReleaseNames lists the releases.
func ReleaseNames(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListReleases(ctx, &kilnv1.ListReleasesRequest{})
	return view.Each(reply.GetReleases(), (*kilnv1.Release).GetName)
}

// Flag has suggest complete a flag's value.
func Flag(command *cobra.Command, flag string, suggest cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, suggest))
}

// Words suggests a fixed list.
func Words(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// Arches suggests the architectures.
var Arches = Words("x86_64", "ppc64le", "aarch64")

// Dirs suggests directories.
func Dirs(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// Targets offers the targets of the tree's recipe.
func Targets(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	dir, _ := worktree.Find(append(args, "")[0])
	text, _ := os.ReadFile(worktree.RecipeIn(dir))
	parsed, err := recipe.Parse(recipe.FileName, text, recipe.DefaultMaxBytes)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return parsed.Targets(), cobra.ShellCompDirectiveNoFileComp
}

// FromFarm asks the farm for suggestions, with a short timeout. It starts neither a local farm nor ssh, which might prompt.
func FromFarm(a *app.App, list func(ctx context.Context, a *app.App, args []string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if login, _ := app.CurrentLogin(); login.Token != "" && login.JumpHost == "" {
			_ = a.Dial(login)
		} else if local, err := app.LocalFarm(); err == nil && login.Token == "" {
			if status := local.Running(); status != nil {
				a.Farm, _ = status.Dial()
			}
		}
		if a.Farm == nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
		defer cancel()
		return list(ctx, a, args), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// BuildIDs lists the newest builds.
func BuildIDs(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListBuilds(ctx, &kilnv1.ListBuildsRequest{PageSize: 20})
	return view.Each(reply.GetBuilds(), func(b *kilnv1.Build) string {
		return cobra.CompletionWithDesc(view.ID(b.GetId()), b.GetRecipeName()+", "+b.GetState().Word())
	})
}

// JobNames lists the jobs of the build that the first argument names.
func JobNames(ctx context.Context, a *app.App, args []string) []string {
	id, _ := strconv.ParseUint(append(args, "")[0], 10, 64)
	build, _ := a.Farm.Build(ctx, id)
	return view.Each(build.GetJobs(), (*kilnv1.Job).GetName)
}

// RecipeNames lists the stored recipes.
func RecipeNames(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListRecipes(ctx, &kilnv1.ListRecipesRequest{})
	return view.Each(reply.GetRecipes(), (*kilnv1.Recipe).GetName)
}

// NodeNames lists the nodes.
func NodeNames(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListNodes(ctx, &kilnv1.ListNodesRequest{})
	return view.Each(reply.GetNodes(), (*kilnv1.Node).GetName)
}

// TokenNames lists the tokens.
func TokenNames(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListTokens(ctx, &kilnv1.ListTokensRequest{})
	return view.Each(reply.GetTokens(), (*kilnv1.Token).GetName)
}
