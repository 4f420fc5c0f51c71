package build

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/submit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type testOptions struct {
	submit.Options
	env    []string
	failed bool
}

// TestCommand is 'kiln test'.
func TestCommand(a *app.App) *cobra.Command {
	o := &testOptions{}
	o.Overrides.Tests = &kilnv1.TestOptions{}
	command := &cobra.Command{
		Use:   "test [DIR] [flags] [-- CONFIGURE-ARGS]",
		Short: "Build a tree, and run its tests",
		Long: `Build a tree as 'kiln build' does, and then run its check step and the recipe's runs. Each test gets a result of its own,
which 'kiln show --tests' lists. Choosing or repeating tests, and --test-env, rebuild nothing.`,
		Example: `  kiln test
  kiln test --failed
  kiln test --only 'ucp*' --test-env UCX_LOG_LEVEL=debug
  kiln test --only 'unit:Ring.*' --repeat 100`,
		Args:              o.ReadArgs,
		ValidArgsFunction: complete.Dirs,
		RunE:              a.Run(func(ctx context.Context, a *app.App, _ []string) error { return runTest(ctx, submit.New(a), o) }),
	}
	addBuildFlags(a, command, &o.Options)
	flags, tests := command.Flags(), o.Overrides.GetTests()
	flags.StringArrayVar(&tests.Only, "only", nil, "run only the tests and runs that match `GLOB`; may be repeated")
	flags.BoolVar(&o.failed, "failed", false, "run only the tests that failed or were flaky in this tree's last tests")
	flags.StringArrayVar(&o.env, "test-env", nil, "set `NAME=VALUE` for the tests")
	flags.Int32Var(&tests.Repeat, "repeat", 1, "run each test `N` times")
	flags.Lookup("until").Hidden = true
	command.MarkFlagsMutuallyExclusive("only", "failed")
	return command
}

func runTest(ctx context.Context, s *submit.Submitter, o *testOptions) (err error) {
	tests := o.Overrides.GetTests()
	if o.Overrides.GetUntil() != "" {
		return exit.Usagef("--until could stop before the tests; give it to 'kiln build'")
	} else if tests.GetRepeat() < 1 {
		return exit.Usagef("--repeat takes a number from 1 up")
	} else if tests.Env, err = cmdline.Assignments("--test-env", o.env); err != nil {
		return err
	}
	if o.failed {
		if err := s.ChooseFailedTests(ctx, &o.Options); err != nil {
			return err
		}
	}
	return s.Build(ctx, &o.Options)
}
