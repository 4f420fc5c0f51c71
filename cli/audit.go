package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

func (a *app) auditCommand() *cobra.Command {
	var options elfcheck.Options
	command := &cobra.Command{
		Use:   "audit DIR",
		Short: "Check that an installed tree's binaries would load",
		Long: `Read the ELF files of an installed tree, of any architecture, without running them. Find unresolved
symbols, missing libraries, a wrong architecture, and stubs in a run path. The exit code is 1 if there is an error.`,
		Example:           "  kiln audit /opt/ucx\n  kiln audit stage/opt/ucc --prefix /opt/ucc --sdk /usr/local/cuda --allow 'host_*'",
		Args:              takes("DIR"),
		ValidArgsFunction: completeDirs,
		RunE:              a.run(func(ctx context.Context, args []string) error { return a.audit(ctx, args[0], options) }),
	}
	flags := command.Flags()
	flags.StringArrayVar(&options.Allow, "allow", nil, "let symbols and libraries that match `GLOB` stay unresolved")
	flags.StringArrayVar(&options.SDKs, "sdk", nil, "look for libraries in the SDK in `DIR` too")
	flags.StringVar(&options.Prefix, "prefix", "", "the `DIR` where the tree expects to be installed (default: where it is)")
	flags.StringVar(&options.Arch, "arch", "", "the `ARCH` to expect (default: that of most files)")
	completeFlag(command, "arch", completeArches)
	return command
}

func (a *app) audit(ctx context.Context, dir string, options elfcheck.Options) (err error) {
	for _, dir := range append([]string{dir}, options.SDKs...) {
		if !disk.IsDir(dir) {
			return wrongUsage("%q is not a directory; name the top of an installed tree, or of an SDK", dir)
		}
	}
	if err := recipe.CheckAllowed(options.Allow); err != nil {
		return usageError{err}
	}
	if options.Arch != "" {
		if options.Arch, err = recipe.Arch(options.Arch); err != nil {
			return usageError{err}
		}
	}
	if options.Prefix == "" {
		options.Prefix, _ = filepath.Abs(dir)
	}
	options.LibraryDirs = filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	report, err := elfcheck.Tree(ctx, dir, options)
	if err != nil {
		return err
	}
	return a.report(report.Findings, "Found nothing wrong in "+english.Plural(report.Files, "ELF file", "")+".", func() { view.Findings(a.out, report.Findings, "") })
}
