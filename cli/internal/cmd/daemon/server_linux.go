package daemon

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server"
)

// ServerCommand is 'kiln server'.
func ServerCommand(a *app.App) *cobra.Command {
	config := server.Config{Limits: server.DefaultLimits(), Retention: server.DefaultRetention()}
	command := &cobra.Command{
		Use:   "server --data DIR --listen HOST:PORT",
		Short: "Run the coordinator",
		Long: `Run the coordinator, which keeps builds and hands their jobs to agents. Its first start makes
a CA, and writes an admin's token to DIR/admin.token.`,
		Example: "  kiln server --data /var/lib/kiln --listen :7420\n  kiln server --config /etc/kiln/server.yaml",
	}
	flags, limits := command.Flags(), config.Limits
	flags.StringVar(&config.Listen, "listen", ":7420", "listen on `HOST:PORT`")
	flags.StringVar(&config.Advertise, "advertise", "", "put `HOST:PORT` into tokens (default: that of --listen, or this host's name)")
	flags.StringVar(&config.HTTP, "http", "", "serve the dashboard, /metrics, /healthz and webhooks on `HOST:PORT`: as HTTP on a loopback address, else as HTTPS")
	flags.StringVar(&config.PublicURL, "public-url", "", "put `URL` into links, as behind a proxy (default: that of --http)")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "serve the site's certificate in `FILE` to other programs than kiln")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the key `FILE` of --tls-cert")
	flags.StringArrayVar(&config.Registries, "registry", nil, "allow images from `HOST[:PORT]`, beside the well-known public registries; may be repeated")
	flags.DurationVar(&config.Lease, "lease", server.DefaultLease, "move an agent's jobs elsewhere after this long a silence")
	flags.Var((*cmdline.ByteSize)(&limits.RecipeBytes), "max-recipe-size", "the largest recipe")
	flags.Int32Var(&limits.JobsPerBuild, "max-jobs", limits.GetJobsPerBuild(), "the most jobs in one build, `N`")
	flags.Int64Var(&limits.TreeFiles, "max-tree-files", limits.GetTreeFiles(), "the most files in a tree, `N`")
	flags.Var((*cmdline.ByteSize)(&limits.TreeBytes), "max-tree-size", "the largest tree")
	flags.Int32Var(&limits.TreeDepth, "max-tree-depth", limits.GetTreeDepth(), "the deepest tree, in `N` directories")
	flags.Var((*cmdline.ByteSize)(&limits.ImageBytes), "max-image-size", "the largest image, as its layers are compressed")
	flags.Int32Var(&limits.QueuedBuildsPerUser, "max-queued-builds", limits.GetQueuedBuildsPerUser(), "the most unfinished builds of one user, `N`")
	flags.Var((*cmdline.ByteSize)(&limits.LogBytes), "max-log-size", "keep only head and tail of a job's log past this")
	flags.Var((*cmdline.ByteSize)(&config.MinFree), "min-free", "with less room on disk, have builds, logs and outputs wait (default: 2 GiB, or 5% of a small disk)")
	addRetentionFlags(flags, &config.Retention)
	readShares := addShareFlags(flags, limits)
	return asDaemon(a, command, &config.DataDir, func(ctx context.Context, log *zap.Logger) error {
		if err := readShares(); err != nil {
			return err
		}
		config.Log = log
		coordinator, err := server.Open(ctx, config)
		if errtype.Is[*server.ConfigError](err) {
			return exit.AsUsage(err)
		} else if err != nil {
			return err
		}
		if err := tellSystemdReady(ctx); err != nil {
			log.Warn("cannot tell systemd that the coordinator is ready", zap.Error(err))
		}
		return coordinator.Serve(ctx)
	})
}

func addRetentionFlags(flags *pflag.FlagSet, keep *server.Retention) {
	flags.Var((*cmdline.Period)(&keep.Builds), "keep-builds", "remove a build, and an entry of the audit trail, after this long")
	flags.Var((*cmdline.Period)(&keep.Logs), "keep-logs", "remove a build's logs after this long")
	flags.Var((*cmdline.Period)(&keep.Sources), "keep-sources", "remove a build's source tree after this long")
	flags.Var((*cmdline.Period)(&keep.Artifacts), "keep-artifacts", "remove a build's installed trees and artifacts after this long")
	flags.Var((*cmdline.Period)(&keep.Images), "keep-images", "remove an image that no build has used for this long")
	flags.Int64Var(&keep.BuildCount, "keep-builds-count", keep.BuildCount, "remove the oldest builds past `N`")
	flags.Var((*cmdline.ByteSize)(&keep.LogBytes), "keep-logs-size", "remove the oldest logs past this (default: a tenth of the disk)")
	flags.Var((*cmdline.ByteSize)(&keep.BlobBytes), "keep-blobs-size", "remove the oldest source trees and artifacts past this (default: half of the disk)")
	flags.Var((*cmdline.ByteSize)(&keep.ImageBytes), "keep-images-size", "remove the least recently used images past this (default: a quarter of the disk)")
}

// addShareFlags returns a function that completes limits, once the flags are set.
func addShareFlags(flags *pflag.FlagSet, limits *kilnv1.Limits) func() error {
	var longest time.Duration
	flags.Int32Var(&limits.RunningJobsPerUser, "max-user-jobs", 0, "the most running jobs of one user, `N` (default: no limit)")
	exceptions := flags.StringArray("user-limit", nil, "in place of --max-user-jobs, for one `USER=N`; 0 is no limit")
	flags.Int32Var(&limits.ReservationsPerUser, "max-reservations", limits.GetReservationsPerUser(), "the most reservations of one user, `N`")
	flags.Var(cmdline.NewPeriod(&longest, time.Duration(limits.GetReservationSeconds())*time.Second), "max-reservation-time", "the longest reservation, but for an admin's")
	return func() error {
		given, err := cmdline.Assignments("--user-limit", *exceptions)
		limits.ReservationSeconds, limits.RunningJobsOfUser = int64(longest.Seconds()), map[string]int32{}
		for _, limit := range given {
			jobs, err := strconv.ParseUint(limit.GetValue(), 10, 31)
			limits.RunningJobsOfUser[limit.GetName()] = int32(jobs)
			if err != nil {
				return exit.Usagef("--user-limit takes USER=N, and %q is not a number", limit.GetValue())
			}
		}
		return err
	}
}
