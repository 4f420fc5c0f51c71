package lab

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// QueueCommand is 'kiln queue'.
func QueueCommand(a *app.App) *cobra.Command {
	var request kilnv1.GetQueueRequest
	command := &cobra.Command{
		Use:   "queue",
		Short: "Show the jobs that run, and those that wait",
		Long: `Show the jobs that run, and then those that wait: why, whose jobs are ahead on the same nodes, and roughly for how long.
The times go by each job's last run, and by five minutes for one that has had none.`,
		Example: "  kiln queue\n  kiln queue --user $USER",
		Args:    cmdline.Takes(),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
			reply, err := a.Farm.GetQueue(ctx, &request)
			if err != nil {
				return err
			}
			if listed := len(reply.GetEntries()); listed < int(reply.GetRunning()+reply.GetQueued()) {
				defer a.Status.Linef("These are %d of %d running and %d queued jobs.", listed, reply.GetRunning(), reply.GetQueued())
			}
			return app.OutputList(a, reply.GetEntries(), view.OfQueueEntry, "No job runs or waits.", view.Queue)
		}),
	}
	command.Flags().StringVar(&request.User, "user", "", "only the jobs of `USER`")
	return command
}
