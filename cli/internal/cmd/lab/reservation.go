package lab

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReservationCommand is 'kiln reservation'.
func ReservationCommand(a *app.App) *cobra.Command {
	return cmdline.Parent("reservation", "See and change reservations", "  kiln reservation ls\n  kiln reservation extend 7 --for 30m",
		&cobra.Command{
			Use: "ls", Short: "List the reservations that have not ended", Example: "  kiln reservation ls",
			Args: cmdline.Takes(), RunE: a.RunOnFarm(listReservations),
		},
		extendCommand(a),
		&cobra.Command{
			Use: "release ID", Short: "End a reservation now; the next in line moves up", Example: "  kiln reservation release 7",
			Args: cmdline.Takes("ID"), ValidArgsFunction: complete.FromFarm(a, reservationIDs), RunE: runOnReservation(a, releaseReservation),
		},
	)
}

func runOnReservation(a *app.App, do func(ctx context.Context, a *app.App, id uint64) error) app.RunFunc {
	return a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
		id, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return exit.Usagef("%q is not a reservation's id, which is a number; 'kiln reservation ls' lists them", args[0])
		}
		return do(ctx, a, id)
	})
}

func listReservations(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListReservations(ctx, &kilnv1.ListReservationsRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetReservations(), view.OfReservation, "No reservations. 'kiln reserve' makes one.", view.Reservations)
}

func reservationIDs(ctx context.Context, a *app.App, _ []string) []string {
	reply, _ := a.Farm.ListReservations(ctx, &kilnv1.ListReservationsRequest{})
	return view.Each(reply.GetReservations(), func(r *kilnv1.Reservation) string {
		return cobra.CompletionWithDesc(view.ID(r.GetId()), r.GetNode()+", "+r.GetUser())
	})
}

func extendCommand(a *app.App) *cobra.Command {
	var more time.Duration
	command := &cobra.Command{
		Use: "extend ID", Short: "Keep a node for longer, if nobody has that time", Example: "  kiln reservation extend 7 --for 30m",
		Args: cmdline.Takes("ID"), ValidArgsFunction: complete.FromFarm(a, reservationIDs),
		RunE: runOnReservation(a, func(ctx context.Context, a *app.App, id uint64) error {
			reply, err := a.Farm.ExtendReservation(ctx, &kilnv1.ExtendReservationRequest{Id: id, Duration: durationpb.New(more)})
			if err != nil {
				return err
			}
			return printReservation(a, reply.GetReservation())
		}),
	}
	command.Flags().Var(cmdline.NewPeriod(&more, time.Hour), "for", "add this much to its end")
	return command
}

func releaseReservation(ctx context.Context, a *app.App, id uint64) error {
	reply, err := a.Farm.ReleaseReservation(ctx, &kilnv1.ReleaseReservationRequest{Id: id})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfReservation(reply.GetReservation()), func() {
		a.Out.Linef("Released reservation %d, of %s.", id, reply.GetReservation().GetNode())
	})
}
