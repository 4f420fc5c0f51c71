package admin

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// TokenCommand is 'kiln token'.
func TokenCommand(a *app.App) *cobra.Command {
	return cmdline.Parent("token", "Let people and agents in", "  kiln token create --role developer --name laptop --user $USER",
		createTokenCommand(a),
		&cobra.Command{Use: "ls", Short: "List the tokens", Example: "  kiln token ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listTokens)},
		&cobra.Command{
			Use: "revoke NAME", Short: "Revoke a token", Example: "  kiln token revoke laptop",
			Long: "Revoke a token, and end its open calls. An agent that has joined holds a token of its own, named node/NAME.",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: complete.FromFarm(a, complete.TokenNames), RunE: a.RunOnFarm(revokeToken),
		},
	)
}

func createTokenCommand(a *app.App) *cobra.Command {
	var request kilnv1.CreateTokenRequest
	var role string
	var lifetime time.Duration
	command := &cobra.Command{
		Use:   "create --role ROLE --name NAME",
		Short: "Make a token, and print it",
		Long: `Make a token, and print it. It cannot be printed again.

A viewer reads builds, logs and artifacts. A developer also builds, a releaser also stores
recipes, and an admin also manages tokens and nodes. An agent token only joins the farm.
A pool token runs 'kiln pool', and its user is the pool's name.`,
		Example: "  kiln token create --role developer --name ci --expires 90d\n  kiln token create --role agent --name rack-2 --uses 8",
		Args:    cmdline.Takes(),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
			request.Role = kilnv1.Role(cmdline.Enum(kilnv1.Role_value, "ROLE_", role))
			if lifetime > 0 {
				request.Lifetime = durationpb.New(lifetime)
			}
			reply, err := a.Farm.CreateToken(ctx, &request)
			if err != nil {
				return err
			}
			return printNewToken(ctx, a, reply)
		}),
	}
	command.Flags().StringVar(&role, "role", "", "the `ROLE`: viewer, developer, releaser, admin, agent or pool")
	command.Flags().StringVar(&request.Name, "name", "", "the `NAME` to list and revoke it by")
	command.Flags().StringVar(&request.User, "user", "", "the `USER` who owns its builds (default: its name)")
	command.Flags().Int32Var(&request.MaxUses, "uses", 0, "let at most `N` agents join with it (default: any number)")
	command.Flags().Var(cmdline.NewPeriod(&lifetime, 0), "expires", "have it expire after this long, as in 90d (default: never)")
	_ = command.MarkFlagRequired("role")
	_ = command.MarkFlagRequired("name")
	complete.Flag(command, "role", complete.Words("viewer", "developer", "releaser", "admin", "agent", "pool"))
	return command
}

// printNewToken revokes a token that it cannot print, since nothing can print it later.
func printNewToken(ctx context.Context, a *app.App, reply *kilnv1.CreateTokenResponse) error {
	signal.Ignore(syscall.SIGPIPE)
	token := view.OfToken(reply.GetToken())
	token.Text = reply.GetText()
	lost := cmp.Or(app.Output(a, token, func() { a.Out.Linef("%s", token.Text) }), a.Out.Err())
	if lost == nil {
		return nil
	} else if _, err := a.Farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: token.Name}); err != nil {
		return fmt.Errorf("the token cannot be printed (%w); run 'kiln token revoke %s', and make it again", lost, token.Name)
	}
	return fmt.Errorf("the token cannot be printed (%w), so it was revoked; make it again", lost)
}

func listTokens(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListTokens(ctx, &kilnv1.ListTokensRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetTokens(), view.OfToken, "No tokens.", func(out *term.Stream, tokens []*kilnv1.Token) {
		out.Table([]string{"NAME", "ROLE", "USER", "CREATED", "EXPIRES", "JOINED"}, view.Each(tokens, func(t *kilnv1.Token) []string {
			var joined, expires string
			if end := t.GetExpiresAt(); end != nil {
				expires = humanize.Time(end.AsTime())
			}
			if t.GetMaxUses() > 0 {
				joined = fmt.Sprintf("%d of %d", t.GetUses(), t.GetMaxUses())
			} else if t.GetUses() > 0 {
				joined = fmt.Sprint(t.GetUses())
			}
			return []string{t.GetName(), t.GetRole().Word(), t.GetUser(), humanize.Time(t.GetCreatedAt().AsTime()), expires, joined}
		}))
	})
}

func revokeToken(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Revoked", args[0])
}
