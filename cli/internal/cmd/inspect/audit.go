package inspect

import (
	"context"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

// AuditCommand is 'kiln audit'.
func AuditCommand(a *app.App) *cobra.Command {
	var options elfcheck.Options
	command := &cobra.Command{
		Use:   "audit DIR",
		Short: "Check that an installed tree's binaries would load",
		Long: `Read the ELF files of an installed tree, of any architecture, without running them. Find unresolved
symbols, missing libraries, a wrong architecture, and stubs in a run path. The exit code is 1 if there is an error.`,
		Example:           "  kiln audit /opt/ucx\n  kiln audit stage/opt/ucc --prefix /opt/ucc --sdk /usr/local/cuda --allow 'host_*'",
		Args:              cmdline.Takes("DIR"),
		ValidArgsFunction: complete.Dirs,
		RunE:              a.Run(func(ctx context.Context, a *app.App, args []string) error { return runAudit(ctx, a, args[0], options) }),
	}
	flags := command.Flags()
	flags.StringArrayVar(&options.Allow, "allow", nil, "let symbols and libraries that match `GLOB` stay unresolved")
	flags.StringArrayVar(&options.SDKs, "sdk", nil, "look for libraries in the SDK in `DIR` too")
	flags.StringVar(&options.Prefix, "prefix", "", "the `DIR` where the tree expects to be installed (default: where it is)")
	flags.StringVar(&options.Arch, "arch", "", "the `ARCH` to expect (default: that of most files)")
	complete.Flag(command, "arch", complete.Arches)
	return command
}

func runAudit(ctx context.Context, a *app.App, dir string, options elfcheck.Options) (err error) {
	for _, dir := range append([]string{dir}, options.SDKs...) {
		if !disk.IsDir(dir) {
			return exit.Usagef("%q is not a directory; name the top of an installed tree, or of an SDK", dir)
		}
	}
	if err := recipe.CheckAllowed(options.Allow); err != nil {
		return exit.AsUsage(err)
	}
	if options.Arch != "" {
		if options.Arch, err = recipe.Arch(options.Arch); err != nil {
			return exit.AsUsage(err)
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
	return reportFindings(a, report.Findings, "Found nothing wrong in "+english.Plural(report.Files, "ELF file", "")+".", func() { view.Findings(a.Out, report.Findings, "") })
}
