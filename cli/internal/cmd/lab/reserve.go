package lab

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type reserveOptions struct {
	length             time.Duration
	at, until          cmdline.Moment
	next, maintenance  bool
	reason, arch, gpus string
	sdks, labels       []string
}

// ReserveCommand is 'kiln reserve'.
func ReserveCommand(a *app.App) *cobra.Command {
	var o reserveOptions
	command := &cobra.Command{
		Use:   "reserve [NODE] --for TIME",
		Short: "Keep a node for yourself, for a time",
		Long: `Keep a node for your own jobs and shells. Name one, or say what it must have, and get the one that is free first.

Others' jobs are not started if they would run into the reservation. One that does so all the same goes back to the queue.
Only those that are running when you reserve may finish. Times are in this machine's zone.`,
		Example: `  kiln reserve dpu-03 --for 2h
  kiln reserve --label bluefield=3 --for 2h --next
  kiln reserve --arch ppc64le --gpus v100:2 --at 'tomorrow 9:00' --until 12:00
  kiln reserve p9-01 --maintenance --at 'Sat 8:00' --for 4h --reason 'new firmware'`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: complete.FromFarm(a, complete.NodeNames),
	}
	var until string
	command.RunE = a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) (err error) {
		if now := time.Now(); until != "" {
			if o.until.Time, err = cmdline.ParseEnd(until, cmp.Or(o.at.Time, now), now); err != nil {
				return exit.Usagef("--until: %w", err)
			}
		}
		return runReserve(ctx, a, append(args, "")[0], o)
	})
	flags := command.Flags()
	flags.Var((*cmdline.Period)(&o.length), "for", "keep it this long, like 90m or 2d")
	flags.StringVar(&until, "until", "", "keep it up to `WHEN`")
	flags.Var(&o.at, "at", "start then, like 15:00, 'Mon 9am', 'YYYY-MM-DD 15:00' or 'in 2h' (default: now)")
	flags.BoolVar(&o.next, "next", false, "if it is taken, be next in line")
	flags.BoolVar(&o.maintenance, "maintenance", false, "as an admin, keep all jobs off it")
	flags.StringVar(&o.reason, "reason", "", "tell others why, in `TEXT`")
	flags.StringVar(&o.arch, "arch", "", "any node of `ARCH`")
	flags.StringVar(&o.gpus, "gpus", "", "any node with the GPUs `[MODEL:]COUNT`")
	flags.StringArrayVar(&o.sdks, "sdk", nil, "any node with the SDK `NAME[=VERSION]`")
	flags.StringArrayVar(&o.labels, "label", nil, "any node with the label `KEY=VALUE`")
	complete.Flag(command, "arch", complete.Arches)
	command.MarkFlagsOneRequired("for", "until")
	command.MarkFlagsMutuallyExclusive("for", "until")
	command.MarkFlagsMutuallyExclusive("next", "until")
	return command
}

func (o reserveOptions) requirements(node string) (wanted *kilnv1.Requirements, err error) {
	wanted = &kilnv1.Requirements{Node: node}
	if o.arch != "" {
		if wanted.Arch, err = recipe.Arch(o.arch); err != nil {
			return nil, exit.Usagef("--arch: %w", err)
		}
	}
	if o.gpus != "" {
		if wanted.GpuModel, wanted.Gpus, err = recipe.ParseGPUs(o.gpus); err != nil {
			return nil, exit.Usagef("--gpus: %w", err)
		}
	}
	for _, sdk := range o.sdks {
		wanted.Sdks = append(wanted.Sdks, recipe.ParseSDK(strings.ToLower(sdk)))
	}
	wanted.Labels, err = cmdline.Labels(o.labels)
	return wanted, err
}

func runReserve(ctx context.Context, a *app.App, node string, o reserveOptions) error {
	if o.maintenance && node == "" {
		return exit.Usagef("--maintenance needs the node's name")
	}
	wanted, err := o.requirements(node)
	if err != nil {
		return err
	}
	reply, err := a.Farm.CreateReservation(ctx, &kilnv1.CreateReservationRequest{Requirements: wanted, Duration: durationpb.New(o.length),
		StartsAt: o.at.Timestamp(), EndsAt: o.until.Timestamp(), NextInLine: o.next, Maintenance: o.maintenance, Reason: strings.ToValidUTF8(o.reason, "?")})
	if err != nil {
		return err
	}
	if jobs := int(reply.GetRunningJobs()); jobs > 0 {
		defer a.Status.Linef("It runs %s of others now, which may finish.", english.Plural(jobs, "job", ""))
	}
	return printReservation(a, reply.GetReservation())
}

func printReservation(a *app.App, r *kilnv1.Reservation) error {
	return app.Output(a, view.OfReservation(r), func() { view.ReservationLine(a.Out, r) })
}
