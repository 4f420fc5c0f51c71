package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type recipeRow struct {
	*kilnv1.Recipe
	Pushed moment
}

type recipePage struct {
	recipeRow
	Source    string
	Revisions []recipeRow
	// Changes are from the revision before.
	Changes []changedLine
}

type changedLine struct{ Class, Text string }

func newRecipeRow(v *visit, r *kilnv1.Recipe) recipeRow { return recipeRow{r, v.ago(r.GetCreatedAt())} }

func serveRecipes(v *visit) error {
	listed, err := v.api.ListRecipes(v.ctx, &kilnv1.ListRecipesRequest{})
	if err != nil {
		return err
	}
	return v.show(page{Template: "recipes", Title: "Recipes", Section: "/recipes", Refresh: seldom, Body: rowsOf(v, listed.GetRecipes(), newRecipeRow)})
}

func serveRecipe(v *visit) error {
	name := v.pathText("name")
	history, err := v.api.ListRecipeRevisions(v.ctx, &kilnv1.ListRecipeRevisionsRequest{Name: name})
	if err != nil {
		return err
	}
	number := cmp.Or(uint32(v.number("revision")), history.GetRevisions()[0].GetRevision())
	shown, err := v.api.GetRecipe(v.ctx, &kilnv1.GetRecipeRequest{Name: name, Revision: number})
	if err != nil {
		return err
	}
	body := recipePage{recipeRow: newRecipeRow(v, shown.GetRecipe()), Source: textOf(shown), Revisions: rowsOf(v, history.GetRevisions(), newRecipeRow)}
	if number > 1 {
		before, err := v.api.GetRecipe(v.ctx, &kilnv1.GetRecipeRequest{Name: name, Revision: number - 1})
		if err != nil {
			return err
		}
		body.Changes = changes(textOf(before), body.Source)
	}
	return v.show(page{Template: "recipe", Title: name, Section: "/recipes", Body: body})
}

func textOf(reply *kilnv1.GetRecipeResponse) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), reply.GetRecipe().GetText()) // It replaces what it cannot decode.
	return string(text)
}

var changeClasses = map[byte]string{'+': "added", '-': "removed", '@': "faint", '\\': "faint"}

func changes(before, after string) []changedLine {
	const heading = 3
	lines := slices.Collect(strings.Lines(string(diff.Diff("", []byte(before), "", []byte(after)))))
	return each(lines[min(heading, len(lines)):], func(line string) changedLine { return changedLine{changeClasses[line[0]], line} })
}
