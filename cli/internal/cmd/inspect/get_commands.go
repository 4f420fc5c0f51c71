package inspect

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/compiledb"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// generatedDir is beside compile_commands.json, and is replaced as a whole.
const generatedDir = "kiln-generated"

// getCompileCommands writes the commands of the first job that has any.
func getCompileCommands(ctx context.Context, a *app.App, id uint64, jobs []*kilnv1.Job, o getOptions) error {
	checkout, err := worktree.Find(o.tree)
	if err != nil {
		return err
	}
	places := compiledb.Places{Checkout: checkout, Generated: filepath.Join(o.dir, generatedDir)}
	for _, job := range jobs {
		commands, err := a.Farm.DownloadCompileCommands(ctx, id, job, places.Generated)
		if err != nil {
			return err
		} else if commands == nil {
			continue
		}
		if err := compiledb.Relocate(commands, places); err != nil {
			return err
		}
		text, count, err := compiledb.JSON(commands, places)
		if err == nil && count == 0 {
			err = fmt.Errorf("%s has none of the files that build %d compiled; name that build's checkout with --tree", checkout, id)
		}
		file := filepath.Join(o.dir, "compile_commands.json")
		if err != nil {
			return err
		} else if err := disk.Publish(file, text, 0o644); err != nil {
			return err
		}
		a.Status.Linef("Took the commands for %s from %s.", english.Plural(count, "file", ""), job.GetName())
		return app.Output(a, []downloadJSON{{job.GetName(), o.dir}}, func() { a.Out.Linef("%s", worktree.ShortPath(file)) })
	}
	return fmt.Errorf("build %d has no compile commands: its make step has run no compiler of C or C++, or was not traced; see 'kiln show %[1]d'", id)
}
