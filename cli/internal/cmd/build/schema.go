package build

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/internal/recipe"
)

func schemaCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of kiln.yaml, for editors",
		Long: `Print the JSON Schema of kiln.yaml. It needs no farm. Save it beside the recipe, and an editor that has
yaml-language-server completes, explains and checks the keys of a recipe that starts with the line
'# yaml-language-server: $schema=kiln.schema.json'.`,
		Example: "  kiln recipe schema > kiln.schema.json",
		Args:    cmdline.Takes(),
		RunE: a.Run(func(_ context.Context, a *app.App, _ []string) error {
			_, err := io.WriteString(a.Out, recipe.Schema)
			return err
		}),
	}
}
