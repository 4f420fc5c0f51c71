package admin

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/internal/transport"
)

// LoginCommand is 'kiln login'.
func LoginCommand(a *app.App) *cobra.Command {
	var jumpHost string
	command := &cobra.Command{
		Use:   "login [TOKEN]",
		Short: "Use a farm from now on",
		Long: `Check a token against its coordinator, and use that farm from now on. The token comes from
the argument, from KILN_TOKEN, or from stdin. KILN_SERVER replaces the address in it.`,
		Example: "  kiln login\n  kiln login --ssh me@login.example.org < farm.token",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.Run(func(ctx context.Context, a *app.App, args []string) error {
			return runLogin(ctx, a, append(args, os.Getenv("KILN_TOKEN"))[0], jumpHost)
		}),
	}
	command.Flags().StringVar(&jumpHost, "ssh", "", "reach the coordinator through the jump host `[USER@]HOST`, with your ssh and its config")
	return command
}

func runLogin(ctx context.Context, a *app.App, text, jumpHost string) (err error) {
	if text == "" {
		if text, err = askForToken(ctx, a); err != nil {
			return err
		}
	}
	token, err := transport.ParseToken(text)
	if err != nil {
		return exit.AsUsage(err)
	}
	if err := a.Dial(home.Login{Token: text, JumpHost: jumpHost}); err != nil {
		return err
	}
	farm, err := a.Farm.Farm(ctx)
	if err != nil {
		return err
	}
	dirs, err := home.Find()
	token.Address = a.Farm.Address
	if err == nil {
		err = dirs.SaveLogin(home.Login{Token: token.Text(), JumpHost: jumpHost})
	}
	if err != nil {
		return fmt.Errorf("saving the login: %w", err)
	}
	user, role := farm.GetCaller().GetUser(), farm.GetCaller().GetRole().Word()
	return app.Output(a, struct {
		Server string `json:"server"`
		User   string `json:"user"`
		Role   string `json:"role"`
		SSH    string `json:"ssh,omitempty"`
	}{token.Address, user, role, jumpHost}, func() { a.Out.Linef("Logged in to %s as %s, with the role %s.", token.Address, user, role) })
}

func askForToken(ctx context.Context, a *app.App) (string, error) {
	const longestToken = 4 << 10
	fd := int(a.In.Fd())
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.In, longestToken)) }
	if state, err := term.GetState(fd); err == nil {
		fmt.Fprint(a.Status, "Paste your token (it will not show): ")
		defer fmt.Fprintln(a.Status)
		defer term.Restore(fd, state) //nolint:errcheck // It turns the echo back on after a Ctrl-C.
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
	}
	text, err := app.UnlessInterrupted(ctx, read)
	return string(text), err
}

// LogoutCommand is 'kiln logout'.
func LogoutCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "logout",
		Short:   "Forget the saved login, and use the local farm",
		Example: "  kiln logout",
		Args:    cmdline.Takes(),
		RunE: a.Run(func(_ context.Context, a *app.App, _ []string) error {
			dirs, err := home.Find()
			if err == nil {
				err = dirs.ForgetLogin()
			}
			if err != nil {
				return err
			}
			return app.Output(a, struct{}{}, func() { a.Out.Linef("Logged out. The token stays valid until an admin revokes it.") })
		}),
	}
}
