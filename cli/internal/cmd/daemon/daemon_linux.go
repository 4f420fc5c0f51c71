package daemon

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/settings"
)

func addLogFlags(command *cobra.Command, level, format *string) {
	command.Flags().StringVar(level, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
	command.Flags().StringVar(format, "log-format", "text", "log as `FORMAT`: text or json")
	complete.Flag(command, "log-level", complete.Words("debug", "info", "warn", "error"))
	complete.Flag(command, "log-format", complete.Words("text", "json"))
}

// asDaemon adds what the daemons have in common: --data, a log, and settings from flags, the environment and a config file.
func asDaemon(a *app.App, command *cobra.Command, dataDir *string, run func(context.Context, *zap.Logger) error) *cobra.Command {
	var level, format string
	flags := command.Flags()
	flags.StringVar(dataDir, "data", "", "keep everything in `DIR`, on a local disk")
	addLogFlags(command, &level, &format)
	settings.AddFlag(flags)
	command.Long += "\n\n" + settings.Help
	command.Args = cmdline.Takes()
	command.RunE = a.Run(func(ctx context.Context, _ *app.App, _ []string) error {
		if err := settings.Apply(flags); err != nil {
			return exit.AsUsage(err)
		}
		if *dataDir == "" {
			return exit.Usagef("--data is missing; give it a directory for the %s to keep its state in", command.Name())
		}
		log, err := newLogger(level, format)
		if err != nil {
			return err
		}
		return run(ctx, log)
	})
	return command
}

// newLogger neither samples nor buffers, so it loses nothing and needs no Sync.
func newLogger(levelName, format string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return nil, exit.Usagef("--log-level takes debug, info, warn or error, not %q", levelName)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(config)
	if format == "json" {
		encoder = zapcore.NewJSONEncoder(config)
	} else if format != "text" {
		return nil, exit.Usagef("--log-format takes text or json, not %q", format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}
