package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/localfarm"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/transport"
)

// Connect sets Farm to the farm of KILN_TOKEN, or of the saved login, or else to the local farm.
func (a *App) Connect(ctx context.Context) error {
	login, err := CurrentLogin()
	switch {
	case err != nil:
		return err
	case login.Token != "":
		return a.Dial(login)
	case os.Getenv("KILN_SERVER") != "":
		return errors.New("KILN_SERVER is set, but there is no token for it; set KILN_TOKEN, or run 'kiln login'")
	}
	local, err := LocalFarm()
	if err != nil {
		return err
	}
	var started bool
	if a.Farm, started, err = local.Connect(ctx); started && err == nil {
		a.Status.Linef("%s", a.Status.Paint(term.Faint, "Started a local farm, since you have no login. It ends when it is idle, or with 'kiln local stop'."))
	}
	return err
}

// CurrentLogin returns the login of KILN_TOKEN, or else the saved one. Its token is empty if there is neither.
func CurrentLogin() (home.Login, error) {
	var saved home.Login
	dirs, err := home.Find()
	if err == nil {
		saved, err = dirs.Login()
	}
	text := os.Getenv("KILN_TOKEN")
	if text == "" {
		return saved, err
	}
	token, err := transport.ParseToken(text)
	if err != nil {
		return home.Login{}, fmt.Errorf("KILN_TOKEN: %w", err)
	}
	// Another token for the same farm needs the same jump host.
	if savedToken, _ := transport.ParseToken(saved.Token); savedToken.CAHash == token.CAHash {
		token.Address = savedToken.Address
		return home.Login{Token: token.Text(), JumpHost: saved.JumpHost}, nil
	}
	return home.Login{Token: text}, nil
}

// Dial sets Farm to the farm of a login.
func (a *App) Dial(login home.Login) error {
	token, err := transport.ParseToken(login.Token)
	if err != nil {
		return err
	}
	token.Address = cmp.Or(os.Getenv("KILN_SERVER"), token.Address)
	if a.Farm, err = client.Dial(token, login.JumpHost); err != nil {
		return exit.AsUsage(err)
	}
	a.Farm.OnDisconnect = func() { a.Status.Linef("%s", LostNotice) }
	return nil
}

// LostNotice is shown while the coordinator cannot be reached.
const LostNotice = "Lost the coordinator, and waiting for it. Builds go on meanwhile."

// LocalFarm returns the user's private farm, whether or not it runs.
func LocalFarm() (localfarm.Farm, error) {
	dirs, err := home.Find()
	if err != nil {
		return localfarm.Farm{}, err
	}
	return localfarm.Locate(dirs.State)
}
