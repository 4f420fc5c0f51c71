package daemon

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/kiln/kiln/agent"
	"github.com/kiln/kiln/agent/slurm"
	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/internal/errtype"
)

type agentOptions struct {
	config       agent.Config
	labels, sdks []string
	tokenFile    string
	ticket       string
	// requireSandbox keeps an agent from taking --no-sandbox from a variable or a file.
	requireSandbox bool
}

// AgentCommand is 'kiln agent'.
func AgentCommand(a *app.App) *cobra.Command {
	var o agentOptions
	command := &cobra.Command{
		Use:   "agent --data DIR",
		Short: "Run an agent, which builds on this machine",
		Long: `Run an agent. It dials out to the coordinator, and needs no root. It listens only during a run on several nodes.
At its first start it joins with the agent token in KILN_TOKEN, and from then on it remembers.`,
		Example: `  KILN_TOKEN=kiln1_... kiln agent --data /var/lib/kiln-agent
  kiln agent --data ~/agent --slots 4 --label rack=2 --sdk hpcx=/opt/hpcx-2.19`,
	}
	flags := command.Flags()
	flags.StringVar(&o.config.Name, "name", "", "join as `NAME` (default: the host's name)")
	flags.IntVar(&o.config.Slots, "slots", 0, "run `N` jobs at a time, which share the cores (default: one for each 16 cores)")
	flags.StringArrayVar(&o.labels, "label", nil, "offer the label `KEY=VALUE`")
	flags.StringArrayVar(&o.sdks, "sdk", nil, "offer the SDK `NAME=DIR`, beside those that are found")
	flags.StringArrayVar(&o.config.Mounts, "mount", nil, "let jobs read `DIR`, though it is in a home or in /tmp")
	flags.StringArrayVar(&o.config.Secrets, "hide", nil, "keep jobs from reading `PATH`")
	flags.StringVar(&o.config.Address, "address", "", "the `ADDRESS` at which the other nodes of a run reach this one (default: that by which it reaches the coordinator)")
	flags.StringVar(&o.config.Server, "server", "", "reach the coordinator at `HOST:PORT`, whatever the token says")
	flags.StringVar(&o.tokenFile, "token-file", "", "join with the token in `FILE`")
	flags.StringVar(&o.ticket, "ticket", "", "run in a Slurm job, with the ticket in `FILE`; 'kiln pool' gives this")
	cmdline.AddRulesFlag(command, &o.config.Rules)
	flags.BoolVar(&o.config.NoSandbox, "no-sandbox", false, "run jobs with all of this user's rights; such a node takes no pull requests")
	flags.StringVar(&o.config.User, "user", "", "if started as root, become `USER` (default: the owner of --data, or else a user of the agent's own)")
	flags.IntVar(&o.config.MaxProcesses, "max-processes", 0, "fail a job that has more than `N` processes and threads (default: its share of what the node allows)")
	flags.StringVar(&o.config.Tracing, "tracing", "auto", "record what steps read by `METHOD`: seccomp, ptrace or off; auto takes the first that works")
	flags.DurationVar(&o.config.Grace, "grace", agent.DefaultGrace, "give a job this long between TERM and KILL")
	flags.BoolVar(&o.requireSandbox, "require-sandbox", false, "refuse --no-sandbox")
	flags.DurationVar(&o.config.Silence, "silence", agent.DefaultSilence, "report the processes of a step that prints nothing for this long")
	flags.Var(cmdline.NewPeriod(&o.config.KeepFor, agent.DefaultKeepFor), "keep-for", "evict a workspace or a ccache that has not been used for this long")
	flags.Var(cmdline.NewPeriod(&o.config.KeepFailed, agent.DefaultKeepFailed), "keep-failed", "keep the workspace of a failed job for shells this long")
	flags.Var((*cmdline.ByteSize)(&o.config.KeepSize), "keep-size", "evict the least recently used when they take more than this together (default: no cap)")
	o.config.CcacheSize = agent.DefaultCcacheSize
	flags.Var((*cmdline.ByteSize)(&o.config.CcacheSize), "ccache-size", "the largest ccache of one user")
	flags.Var((*cmdline.ByteSize)(&o.config.MinFree), "min-free", "with less room on disk, evict or take no work (default: 2 GiB, or 5% of a small disk)")
	flags.DurationVar(&o.config.CheckEvery, "check-every", agent.DefaultCheckEvery, "look this often for new SDKs, tools and devices, and run the health command")
	flags.StringVar(&o.config.HealthCommand, "health-command", "", "take no work while the shell `LINE` fails")
	flags.DurationVar(&o.config.HealthTimeout, "health-timeout", agent.DefaultHealthTimeout, "count a health command that takes longer as failed")
	return asDaemon(a, command, &o.config.DataDir, o.run)
}

func (o *agentOptions) run(ctx context.Context, log *zap.Logger) (err error) {
	config := o.config
	if config.NoSandbox && o.requireSandbox {
		return exit.Usagef("--no-sandbox and --require-sandbox contradict each other; give one")
	}
	config.Log, config.Token = log, os.Getenv("KILN_TOKEN")
	if o.tokenFile != "" {
		text, err := os.ReadFile(o.tokenFile)
		if err != nil {
			return exit.Usagef("--token-file: %w", err)
		}
		config.Token, config.Secrets = strings.TrimSpace(string(text)), append(config.Secrets, o.tokenFile)
	}
	if config.Labels, err = cmdline.Labels(o.labels); err != nil {
		return err
	}
	sdks, err := cmdline.Assignments("--sdk", o.sdks)
	if err != nil {
		return err
	}
	for _, sdk := range sdks {
		config.SDKs = append(config.SDKs, agent.SDK{Name: sdk.GetName(), Dir: sdk.GetValue()})
	}
	if o.ticket != "" {
		return slurm.RunAgent(ctx, config, o.ticket)
	}
	if err = agent.Run(ctx, config); errtype.Is[*agent.ConfigError](err) {
		return exit.AsUsage(err)
	}
	return err
}
