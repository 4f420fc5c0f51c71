package inspect

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ExplainCommand is 'kiln explain'.
func ExplainCommand(a *app.App) *cobra.Command {
	var rules []string
	command := &cobra.Command{
		Use:   "explain FILE | - | ID",
		Short: "Name the root cause in a build log",
		Long: `Name the root cause in any build log: a file, gzipped or not, or stdin. That needs no farm.
If configure failed, a config.log beside the file or in the current directory is read too.
For a build's id, show all of its findings. The exit code is 1 if there is an error among them.`,
		Example: "  kiln explain build.log.gz\n  make 2>&1 | kiln explain -\n  kiln explain 42",
		Args:    cmdline.Takes("FILE"),
		RunE: a.Run(func(ctx context.Context, a *app.App, args []string) error {
			if id, err := strconv.ParseUint(args[0], 10, 64); err == nil && !disk.Exists(args[0]) {
				return explainBuild(ctx, a, id)
			}
			return explainLog(ctx, a, args[0], rules)
		}),
	}
	cmdline.AddRulesFlag(command, &rules)
	return command
}

func explainLog(ctx context.Context, a *app.App, path string, rulePaths []string) (err error) {
	options := diagnose.Options{ConfigLogs: slices.Compact([]string{filepath.Join(filepath.Dir(path), "config.log"), "config.log"})}
	if len(rulePaths) > 0 {
		if options.Rules, err = diagnose.Load(rulePaths...); err != nil {
			return exit.AsUsage(err)
		}
	}
	log := a.In
	if path != "-" {
		if log, err = os.Open(path); err != nil {
			return exit.Usagef("%w; name a log, or - for stdin", err)
		}
		defer log.Close()
	}
	findings, err := app.UnlessInterrupted(ctx, func() ([]*kilnv1.Finding, error) { return diagnose.Explain(log, options) })
	if err != nil {
		return exit.Usagef("reading %s: %w", path, err)
	}
	return reportFindings(a, findings, "Found no failure in this log.", func() { view.Findings(a.Out, findings, "") })
}

func explainBuild(ctx context.Context, a *app.App, id uint64) error {
	if err := a.Connect(ctx); err != nil {
		return err
	}
	build, err := a.Farm.Build(ctx, id)
	if err != nil {
		return err
	}
	return reportFindings(a, view.BuildFindingList(build), "The build has no findings: it is "+build.GetState().Word()+".",
		func() { view.BuildFindings(a.Out, build, "", true) })
}

// reportFindings prints findings, or says that there are none, and fails if there is an error among them.
func reportFindings(a *app.App, findings []*kilnv1.Finding, none string, text func()) error {
	err := app.Output(a, struct {
		Findings []view.Finding `json:"findings"`
	}{view.Each(findings, view.OfFinding)}, func() {
		text()
		if len(findings) == 0 {
			a.Out.Linef("%s", none)
		}
	})
	return exit.ForFindings(findings, err)
}
