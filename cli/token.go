package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (a *app) tokenCommand() *cobra.Command {
	return parent("token", "Let people and agents in", "  kiln token create --role developer --name laptop --user $USER",
		a.createTokenCommand(),
		&cobra.Command{Use: "ls", Short: "List the tokens", Example: "  kiln token ls", Args: takes(), RunE: a.runOnFarm(a.listTokens)},
		&cobra.Command{
			Use: "revoke NAME", Short: "Revoke a token", Example: "  kiln token revoke laptop",
			Long: "Revoke a token, and end its open calls. An agent that has joined holds a token of its own, named node/NAME.",
			Args: takes("NAME"), ValidArgsFunction: a.completeFromFarm(a.tokenNames), RunE: a.runOnFarm(a.revokeToken),
		},
	)
}

func (a *app) createTokenCommand() *cobra.Command {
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
		Args:    takes(),
		RunE: a.runOnFarm(func(ctx context.Context, _ []string) error {
			request.Role = kilnv1.Role(enumFlag(kilnv1.Role_value, "ROLE_", role))
			if lifetime > 0 {
				request.Lifetime = durationpb.New(lifetime)
			}
			reply, err := a.farm.CreateToken(ctx, &request)
			if err != nil {
				return err
			}
			if lifetime > 0 && reply.GetToken().GetExpiresAt() == nil {
				_, err := a.farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: request.GetName()})
				return errors.Join(errors.New("the coordinator is too old for --expires; ask its admin to upgrade it"), err)
			}
			return a.printNewToken(ctx, reply)
		}),
	}
	command.Flags().StringVar(&role, "role", "", "the `ROLE`: viewer, developer, releaser, admin, agent or pool")
	command.Flags().StringVar(&request.Name, "name", "", "the `NAME` to list and revoke it by")
	command.Flags().StringVar(&request.User, "user", "", "the `USER` who owns its builds (default: its name)")
	command.Flags().Int32Var(&request.MaxUses, "uses", 0, "let at most `N` agents join with it (default: any number)")
	command.Flags().Var(newPeriod(&lifetime, 0), "expires", "have it expire after this long, as in 90d (default: never)")
	_ = command.MarkFlagRequired("role")
	_ = command.MarkFlagRequired("name")
	completeFlag(command, "role", completeWords("viewer", "developer", "releaser", "admin", "agent", "pool"))
	return command
}

// printNewToken revokes a token that it cannot print, since nothing can print it later.
func (a *app) printNewToken(ctx context.Context, reply *kilnv1.CreateTokenResponse) error {
	signal.Ignore(syscall.SIGPIPE)
	token := view.OfToken(reply.GetToken())
	token.Text = reply.GetText()
	lost := cmp.Or(output(a, token, func() { a.out.Linef("%s", token.Text) }), a.out.Err())
	if lost == nil {
		return nil
	} else if _, err := a.farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: token.Name}); err != nil {
		return fmt.Errorf("the token cannot be printed (%w); run 'kiln token revoke %s', and make it again", lost, token.Name)
	}
	return fmt.Errorf("the token cannot be printed (%w), so it was revoked; make it again", lost)
}

func (a *app) listTokens(ctx context.Context, _ []string) error {
	reply, err := a.farm.ListTokens(ctx, &kilnv1.ListTokensRequest{})
	if err != nil {
		return err
	}
	return outputList(a, reply.GetTokens(), view.OfToken, "No tokens.", func(out *term.Stream, tokens []*kilnv1.Token) {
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

func (a *app) revokeToken(ctx context.Context, args []string) error {
	if _, err := a.farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.removed("Revoked", args[0])
}
