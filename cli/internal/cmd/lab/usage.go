package lab

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type usageOptions struct {
	since, until cmdline.Moment
	by           string
	csv          bool
}

// UsageCommand is 'kiln usage'.
func UsageCommand(a *app.App) *cobra.Command {
	o := usageOptions{since: cmdline.Moment{Past: true}, until: cmdline.Moment{Past: true}}
	command := &cobra.Command{
		Use:   "usage",
		Short: "Add up the hours that each user has had of each node",
		Long: `Add up the hours of jobs, of their GPUs and of reservations, by user and node. A job's hour is one slot for an hour.
The nodes of a pool count as one. Builds that retention has removed do not count.`,
		Example: "  kiln usage --by user\n  kiln usage --since 2030-01 --until 2030-02 --csv > january.csv",
		Args:    cmdline.Takes(),
		RunE:    a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error { return runUsage(ctx, a, o) }),
	}
	command.Flags().Var(&o.since, "since", "from then on, like 2030-01-31, or 7d back (default: 30 days before --until)")
	command.Flags().Var(&o.until, "until", "up to then (default: now)")
	command.Flags().StringVar(&o.by, "by", "", "one row for each `user` or node, and not for each pair")
	command.Flags().BoolVar(&o.csv, "csv", false, "print CSV, for a spreadsheet")
	return command
}

func runUsage(ctx context.Context, a *app.App, o usageOptions) error {
	if o.since.IsZero() {
		o.since.Time = cmp.Or(o.until.Time, time.Now()).Add(-30 * cmdline.Day)
	}
	switch {
	case !slices.Contains([]string{"", "user", "node"}, o.by):
		return exit.Usagef("--by takes user or node, not %q", o.by)
	case o.csv && a.JSON:
		return exit.Usagef("give --csv or --json, not both")
	case !o.until.IsZero() && !o.until.After(o.since.Time):
		return exit.Usagef("--until must be later than --since, which is %s", o.since.Format(time.DateTime))
	}
	reply, err := a.Farm.GetUsage(ctx, &kilnv1.GetUsageRequest{Since: o.since.Timestamp(), Until: o.until.Timestamp()})
	if err != nil {
		return err
	}
	rows := view.SumUsage(reply.GetRows(), o.by != "node", o.by != "user")
	if o.csv {
		return view.UsageCSV(a.Out, rows)
	}
	return app.OutputList(a, rows, view.OfUsage, "No node was used in that time.", view.UsageTable)
}
