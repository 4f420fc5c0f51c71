package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kiln/kiln/internal/buildinfo"
)

func (a *app) manCommand(root *cobra.Command) *cobra.Command {
	return &cobra.Command{
		Use: "man DIR", Short: "Write a man page for each command", Example: "  kiln man ~/.local/share/man/man1",
		Args: takes("DIR"), ValidArgsFunction: completeDirs,
		RunE: a.run(func(_ context.Context, args []string) error {
			if err := cmp.Or(os.MkdirAll(args[0], 0o777), writeManPages(args[0], root)); err != nil {
				return usageError{err}
			}
			return nil
		}),
	}
}

func writeManPages(dir string, command *cobra.Command) error {
	err := os.WriteFile(filepath.Join(dir, manName(command)+".1"), []byte(manPage(command)), 0o666)
	for _, child := range shownCommands(command) {
		err = cmp.Or(err, writeManPages(dir, child))
	}
	return err
}

func shownCommands(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
}

func manName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func manPage(command *cobra.Command) string {
	page := fmt.Sprintf(".TH %s 1 \"\" \"kiln %s\"\n", strings.ToUpper(manName(command)), buildinfo.Version())
	section := func(title, body string) {
		if body != "" {
			page += ".SH " + title + "\n" + body
		}
	}
	section("NAME", roff(manName(command)+" - "+command.Short))
	section("SYNOPSIS", manSynopsis(command))
	section("DESCRIPTION", manParagraphs(cmp.Or(command.Long, command.Short+".")))
	var children string
	for _, child := range shownCommands(command) {
		children += ".TP\n.BR " + manName(child) + " (1)\n" + roff(child.Short)
	}
	section("COMMANDS", children)
	section("OPTIONS", manOptions(command.LocalFlags())+manOptions(command.InheritedFlags()))
	if command.Example != "" {
		section("EXAMPLES", ".nf\n"+roff(command.Example)+".fi\n")
	}
	if command.HasParent() {
		section("SEE ALSO", ".BR "+manName(command.Parent())+" (1)\n")
	}
	return page
}

func manSynopsis(command *cobra.Command) string {
	own, withChild := roff(command.UseLine()), roff(command.CommandPath()+" COMMAND")
	switch {
	case !command.HasAvailableSubCommands():
		return own
	case command.Use == command.Name():
		return withChild
	}
	return own + ".br\n" + withChild
}

// manParagraphs keeps the lines of a paragraph that has indented ones.
func manParagraphs(text string) string {
	paragraphs := strings.Split(strings.Trim(text, "\n"), "\n\n")
	for i, paragraph := range paragraphs {
		if paragraphs[i] = roff(paragraph); strings.Contains("\n"+paragraph, "\n ") {
			paragraphs[i] = ".nf\n" + paragraphs[i] + ".fi\n"
		}
	}
	return strings.Join(paragraphs, ".PP\n")
}

// manOptions takes each flag's two columns from the help, so that both show the same default.
func manOptions(flags *pflag.FlagSet) (options string) {
	for line := range strings.Lines(flags.FlagUsages()) {
		if flag, usage, found := strings.Cut(strings.TrimSpace(line), "  "); found {
			options += ".TP\n.B " + roff(flag) + roff(strings.TrimSpace(usage))
		}
	}
	return options
}

// roff escapes lines of text. Dashes and quotes stay those that a shell takes.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\t", "  ").Replace(text)
	return regexp.MustCompile(`(?m)^\.`).ReplaceAllString(text, `\&.`) + "\n"
}
