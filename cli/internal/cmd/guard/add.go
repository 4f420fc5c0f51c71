package guard

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type guardOptions struct {
	guard                             kilnv1.Guard
	forge                             kilnv1.Forge
	forgeKind                         string
	poll                              time.Duration
	tokenFile, secretFile, notifyFile string
	uses                              []string
	replace                           bool
}

func addGuardCommand(a *app.App) *cobra.Command {
	o := &guardOptions{}
	command := &cobra.Command{
		Use:   "add REPOSITORY",
		Short: "Guard branches or tags of a git repository",
		Long: `Have the coordinator build branches or tags as they change. It builds each commit with its own kiln.yaml,
unless 'kiln recipe push' has stored a recipe with the repository's name.
When a branch breaks, it finds the commit. REPOSITORY is an https, ssh or git address, or an absolute path on the coordinator.

Secrets are read from files, so that they are in no process list, and are never shown again. It needs the role releaser.`,
		Example: `  kiln guard add https://github.com/openucx/ucx --forge-token-file token --notify-url-file slack-url
  kiln guard add git@gitlab.com:hpc/mpi.git --recipe ompi --branch main --branch 'v*.x' --tag 'v*'
  kiln guard add /srv/git/ucx.git --name ucx-nightly --cron '30 2 * * *' --clean -t power9`,
		Args: cmdline.Takes("REPOSITORY"),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error { return addGuard(ctx, a, o, args[0]) }),
	}
	o.addFlags(command)
	complete.Flag(command, "recipe", complete.FromFarm(a, complete.RecipeNames))
	complete.Flag(command, "forge", complete.Words("github", "gitlab"))
	return command
}

func (o *guardOptions) addFlags(command *cobra.Command) {
	flags, g := command.Flags(), &o.guard
	flags.StringVar(&g.Name, "name", "", "the guard's `NAME` (default: the recipe's)")
	flags.StringVar(&g.RecipeName, "recipe", "", "build with the stored recipe `NAME` (default: the one with the repository's name, if there is one)")
	flags.StringVar(&g.RecipeFile, "recipe-file", "", "build each commit with the recipe at `PATH` in it; --recipe then only names the builds")
	flags.BoolVar(&g.Clean, "clean", false, "reuse nothing, and report a build that differs from the warm one of its commit")
	flags.StringArrayVar(&o.uses, "use", nil, "build against another guard's branch or tag, as `NAME=GUARD@REF`")
	flags.StringArrayVarP(&g.Targets, "target", "t", nil, "build only the targets or jobs that match `GLOB`")
	flags.StringArrayVar(&g.Branches, "branch", nil, "follow the branches that match `GLOB` (default: the repository's default branch)")
	flags.StringArrayVar(&g.Tags, "tag", nil, "build each new tag that matches `GLOB`")
	flags.BoolVar(&g.Test, "test", false, "build as 'kiln test' does: with the check step and the recipe's runs")
	flags.BoolVar(&g.PullNetwork, "pull-network", false, "let pull requests use the network, where the recipe has network: true, and in runs")
	flags.BoolVar(&g.PullRequests, "pull-requests", false, "also build pull requests into those branches, which runs their authors' code")
	flags.Var(cmdline.NewPeriod(&o.poll, 0), "poll", "look for changes this often (default: 1m; 15m with a webhook; never with only --cron)")
	flags.StringVar(&g.Cron, "cron", "", "build the branches on a `SCHEDULE`, changed or not")
	flags.StringVar(&o.secretFile, "webhook-secret-file", "", "take GitHub's or GitLab's webhooks that prove the secret in `FILE`")
	flags.StringVar(&o.tokenFile, "forge-token-file", "", "post statuses, and fetch over HTTPS, with the token in `FILE`")
	flags.StringVar(&o.forgeKind, "forge", "", "the forge's `KIND`, github or gitlab (default: from the address)")
	flags.StringVar(&o.forge.ApiUrl, "forge-url", "", "the `URL` of its API (default: from the address)")
	flags.StringVar(&o.forge.Project, "forge-project", "", "the project there, as `OWNER/NAME` (default: from the address)")
	flags.StringVar(&o.notifyFile, "notify-url-file", "", "tell the webhook whose URL is in `FILE`, such as Slack's, what broke and what is fixed")
	flags.BoolVar(&g.NoBisect, "no-bisect", false, "do not search for the commit that broke a branch")
	flags.StringVar(&g.LocalSubmodules, "local-submodules", "", "allow submodules whose addresses are paths below the coordinator's `DIR`")
	flags.BoolVar(&o.replace, "replace", false, "take the place of the guard of that name, and keep what it has seen; give its secrets again")
}

func addGuard(ctx context.Context, a *app.App, o *guardOptions, repository string) error {
	o.guard.Repository, o.guard.Forge = repository, &o.forge
	o.forge.Kind = kilnv1.ForgeKind(cmdline.Enum(kilnv1.ForgeKind_value, "FORGE_KIND_", o.forgeKind))
	if o.forge.GetKind() == 0 && o.forgeKind != "" {
		return exit.Usagef("--forge takes github or gitlab, not %q", o.forgeKind)
	}
	if o.poll > 0 {
		o.guard.Poll = durationpb.New(o.poll)
	}
	uses, err := cmdline.Assignments("--use", o.uses)
	if err != nil {
		return err
	}
	o.guard.Uses = map[string]string{}
	for _, use := range uses {
		o.guard.Uses[use.GetName()] = use.GetValue()
	}
	token, tokenErr := readSecret("--forge-token-file", o.tokenFile)
	secret, secretErr := readSecret("--webhook-secret-file", o.secretFile)
	url, urlErr := readSecret("--notify-url-file", o.notifyFile)
	if err := cmp.Or(tokenErr, secretErr, urlErr); err != nil {
		return err
	}
	reply, err := a.Farm.AddGuard(ctx, &kilnv1.AddGuardRequest{Guard: &o.guard, Replace: o.replace,
		Secrets: &kilnv1.GuardSecrets{ForgeToken: token, WebhookSecret: secret, NotifyUrl: url}})
	if err != nil {
		return err
	}
	return printGuard(a, reply.GetStatus())
}

// readSecret reads a secret from a file or a pipe. Errors omit the path, because a user may have passed the secret itself by mistake.
func readSecret(flag, path string) (string, error) {
	const longest = 8 << 10
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", exit.Usagef("%s must name a file that can be read, with the secret in it", flag)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, longest))
	if secret := strings.TrimSpace(string(text)); err == nil && secret != "" && utf8.ValidString(secret) {
		return secret, nil
	}
	return "", exit.Usagef("the file of %s must hold one line of text", flag)
}
