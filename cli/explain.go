package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) explainCommand() *cobra.Command {
	var rules []string
	command := &cobra.Command{
		Use:   "explain FILE | - | ID",
		Short: "Name the root cause in a build log",
		Long: `Name the root cause in any build log: a file, gzipped or not, or stdin. That needs no farm.
If configure failed, a config.log beside the file or in the current directory is read too.
For a build's id, show all of its findings. The exit code is 1 if there is an error among them.`,
		Example: "  kiln explain build.log.gz\n  make 2>&1 | kiln explain -\n  kiln explain 42",
		Args:    takes("FILE"),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if id, err := strconv.ParseUint(args[0], 10, 64); err == nil && !disk.Exists(args[0]) {
				return a.explainBuild(ctx, id)
			}
			return a.explainLog(ctx, args[0], rules)
		}),
	}
	addRulesFlag(command, &rules)
	return command
}

func addRulesFlag(command *cobra.Command, rules *[]string) {
	command.Flags().StringArrayVar(rules, "rules", nil, "try the diagnosis rules in the file or directory `PATH` before the built-in ones")
}

func (a *app) explainLog(ctx context.Context, path string, rulePaths []string) (err error) {
	options := diagnose.Options{ConfigLogs: slices.Compact([]string{filepath.Join(filepath.Dir(path), "config.log"), "config.log"})}
	if len(rulePaths) > 0 {
		if options.Rules, err = diagnose.Load(rulePaths...); err != nil {
			return usageError{err}
		}
	}
	log := a.in
	if path != "-" {
		if log, err = os.Open(path); err != nil {
			return wrongUsage("%w; name a log, or - for stdin", err)
		}
		defer log.Close()
	}
	findings, err := unlessInterrupted(ctx, func() ([]*kilnv1.Finding, error) { return diagnose.Explain(log, options) })
	if err != nil {
		return wrongUsage("reading %s: %w", path, err)
	}
	return a.report(findings, "Found no failure in this log.", func() { view.Findings(a.out, findings, "") })
}

func (a *app) explainBuild(ctx context.Context, id uint64) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	build, err := a.farm.Build(ctx, id)
	if err != nil {
		return err
	}
	return a.report(view.BuildFindingList(build), "The build has no findings: it is "+build.GetState().Word()+".",
		func() { view.BuildFindings(a.out, build, "", true) })
}

// report prints findings, or says that there are none, and fails if there is an error among them.
func (a *app) report(findings []*kilnv1.Finding, none string, text func()) error {
	err := output(a, struct {
		Findings []view.Finding `json:"findings"`
	}{view.Each(findings, view.OfFinding)}, func() {
		if text(); len(findings) == 0 {
			a.out.Linef("%s", none)
		}
	})
	return failOnError(findings, err)
}

func failOnError(findings []*kilnv1.Finding, err error) error {
	if err == nil && finding.HasError(findings) {
		return exitFailed
	}
	return err
}

// unlessInterrupted lets Ctrl-C end a read of stdin, which no context can.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
