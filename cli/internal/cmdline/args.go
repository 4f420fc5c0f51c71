// Package cmdline parses the kinds of arguments and flags that several commands take.
package cmdline

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/exit"
)

// Parent returns a command that only holds others. Unlike cobra's default, it refuses an unknown one.
func Parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(children...)
	return command
}

// Takes checks the number of a command's arguments, and names them.
func Takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return exit.Usagef("%s is missing", names[len(args)])
		} else if len(args) > len(names) {
			return exit.Usagef("%q is one argument too many", args[len(names)])
		}
		return nil
	}
}

// TakesAtMost is like Takes, for arguments that can be left out.
func TakesAtMost(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		return Takes(names[:min(len(names), len(args))]...)(command, args)
	}
}
