package daemon

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/agent/slurm"
	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/internal/transport"
)

type poolOptions struct{ file, logLevel, logFormat string }

// MakePoolRun makes 'kiln pool' itself run a pool.
func MakePoolRun(a *app.App, command *cobra.Command) {
	var o poolOptions
	command.Use = "pool --config FILE"
	command.Long = `Run a pool on a cluster's login node, as an ordinary user. It declares what the partitions offer, and
starts agents with sbatch when jobs wait for that. They leave when they are idle.

It needs a token of the role pool, in KILN_TOKEN or in the file's token_file. The least that the file says is:

    offers:
      cpu: {partition: batch, cpus: 16, time: 2h}

Ctrl-C cancels the allocations that still wait. Those that run finish their jobs, and the next start adopts them.`
	command.Flags().StringVar(&o.file, "config", "", "read the offers from this YAML `FILE`")
	addLogFlags(command, &o.logLevel, &o.logFormat)
	command.RunE = a.Run(func(ctx context.Context, _ *app.App, _ []string) error { return o.run(ctx) })
}

func (o *poolOptions) run(ctx context.Context) error {
	if o.file == "" {
		return exit.Usagef("--config is missing; 'kiln pool --help' shows such a file, and 'kiln pool ls' lists the farm's pools")
	}
	config, err := slurm.Load(o.file)
	if err != nil {
		return exit.AsUsage(err)
	}
	if config.State == "" {
		dirs, err := home.Find()
		if err != nil {
			return err
		}
		config.State = filepath.Join(dirs.State, "pools")
	}
	token, err := poolToken(config.TokenFile)
	if err != nil {
		return err
	}
	log, err := newLogger(o.logLevel, o.logFormat)
	if err != nil {
		return err
	}
	return slurm.Run(ctx, config, token, log)
}

// poolToken prefers the file, since KILN_TOKEN may be the user's own.
func poolToken(file string) (transport.Token, error) {
	text := os.Getenv("KILN_TOKEN")
	if file != "" {
		data, err := os.ReadFile(file)
		text = string(data)
		if err != nil {
			return transport.Token{}, exit.Usagef("token_file: %w", err)
		}
	} else if text == "" {
		return transport.Token{}, exit.Usagef("the pool has no token; put what 'kiln token create --role pool --name NAME' prints in KILN_TOKEN, or in its token_file")
	}
	token, err := transport.ParseToken(text)
	if err != nil {
		return token, exit.Usagef("%s: %w", cmp.Or(file, "KILN_TOKEN"), err)
	}
	token.Address = cmp.Or(os.Getenv("KILN_SERVER"), token.Address)
	return token, nil
}
