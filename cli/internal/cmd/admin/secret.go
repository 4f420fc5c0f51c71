package admin

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// secretOptions names the guard whose secrets are meant, if they are not the user's.
type secretOptions struct{ guard string }

// SecretCommand is 'kiln secret'.
func SecretCommand(a *app.App) *cobra.Command {
	o := &secretOptions{}
	commands := []*cobra.Command{
		{
			Use: "set NAME", Short: "Store a secret, whose value is on stdin", Args: cmdline.Takes("NAME"), RunE: a.RunOnFarm(o.set),
			Long:    "Store a secret, whose value is on stdin. Your jobs get it as a variable if their recipe lists it under secrets.\nIt is never shown again.",
			Example: "  kiln secret set LM_LICENSE_FILE\n  kiln secret set UPLOAD_TOKEN --guard ucx <token",
		},
		{Use: "ls", Short: "List the names of the secrets", Example: "  kiln secret ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(o.list)},
		{Use: "rm NAME", Short: "Remove a secret", Example: "  kiln secret rm UPLOAD_TOKEN", Args: cmdline.Takes("NAME"), RunE: a.RunOnFarm(o.remove)},
	}
	for _, command := range commands {
		command.Flags().StringVar(&o.guard, "guard", "", "those of the guard `NAME`, and not your own")
	}
	return cmdline.Parent("secret", "Give jobs licence keys and tokens", "  kiln secret set LM_LICENSE_FILE", commands...)
}

type secretJSON struct {
	Name  string    `json:"name"`
	Owner string    `json:"owner"`
	SetBy string    `json:"set_by"`
	SetAt time.Time `json:"set_at"`
}

func ofSecret(s *kilnv1.Secret) secretJSON {
	return secretJSON{s.GetName(), s.GetOwner(), s.GetSetBy(), s.GetSetAt().AsTime()}
}

func (o *secretOptions) set(ctx context.Context, a *app.App, args []string) error {
	if strings.Contains(args[0], "=") { // The message must not repeat the value.
		return exit.Usagef("give only the name here, and the value on stdin, so that it stays out of your shell's history")
	}
	value, err := readValue(a, args[0])
	if err != nil {
		return err
	}
	reply, err := a.Farm.SetSecret(ctx, &kilnv1.SetSecretRequest{Name: args[0], Guard: o.guard, Value: value})
	if err != nil {
		return err
	}
	secret := reply.GetSecret()
	return app.Output(a, ofSecret(secret), func() { a.Out.Linef("Stored %s for %s.", secret.GetName(), secret.GetOwner()) })
}

// readValue leaves out what an editor or echo adds: a byte order mark, and the last line's end.
func readValue(a *app.App, name string) (string, error) {
	var text []byte
	var err error
	if input := int(a.In.Fd()); xterm.IsTerminal(input) {
		fmt.Fprintf(os.Stderr, "The value of %s: ", term.OneLine(name, false))
		text, err = xterm.ReadPassword(input)
		fmt.Fprintln(os.Stderr)
	} else {
		text, err = io.ReadAll(io.LimitReader(a.In, 2*kilnv1.MaxSecretBytes))
	}
	if err == nil && !utf8.Valid(text) {
		err = exit.Usagef("a secret is text in UTF-8; save it so, or encode it with base64")
	}
	return strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"), err
}

func (o *secretOptions) list(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListSecrets(ctx, &kilnv1.ListSecretsRequest{Guard: o.guard})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetSecrets(), ofSecret, "No secrets. 'kiln secret set' stores one.", func(out *term.Stream, secrets []*kilnv1.Secret) {
		out.Table([]string{"NAME", "SET BY", "SET"}, view.Each(secrets, func(s *kilnv1.Secret) []string {
			return []string{s.GetName(), s.GetSetBy(), humanize.Time(s.GetSetAt().AsTime())}
		}))
	})
}

func (o *secretOptions) remove(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RemoveSecret(ctx, &kilnv1.RemoveSecretRequest{Name: args[0], Guard: o.guard}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Removed", args[0])
}
