package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/term"
)

var update = flag.Bool("update", false, "write the reference in docs/cli.md")

const (
	referencePath   = "../docs/cli.md"
	referenceMarker = "<!-- make generate writes the rest of this page from the commands' help. -->\n"
)

func TestReference(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(page), referenceMarker)
	want := intro + referenceMarker
	for _, command := range rootCommand(&app.App{Out: &term.Stream{}, Status: &term.Stream{}}).Commands() {
		want += reference(t, command)
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("docs/cli.md is stale; run make generate:\n%s", diff)
	}
}

func reference(t *testing.T, command *cobra.Command) (text string) {
	t.Helper()
	if command.Hidden {
		return ""
	}
	if command.Example == "" {
		t.Errorf("%s has no example", command.CommandPath())
	}
	for _, child := range command.Commands() {
		text += reference(t, child)
	}
	if command.HasSubCommands() {
		return text
	}
	about := command.Long
	if about == "" {
		about = command.Short + "."
	}
	usage := strings.TrimSuffix(command.UseLine(), " [flags]")
	if flags := command.LocalFlags().FlagUsagesWrapped(110); flags != "" {
		usage += "\n\n" + strings.TrimRight(flags, "\n")
	}
	return fmt.Sprintf("\n### %s\n\n%s\n\n```\n%s\n\nExamples:\n%s\n```\n", command.CommandPath(), about, usage, command.Example)
}
