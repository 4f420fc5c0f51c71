// Package lab has the commands for sharing machines: nodes, pools, the queue, reservations and usage.
package lab

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// NodeCommand is 'kiln node'.
func NodeCommand(a *app.App) *cobra.Command {
	names := complete.FromFarm(a, complete.NodeNames)
	return cmdline.Parent("node", "See and manage the farm's machines", "  kiln node ls\n  kiln node show dpu-03",
		&cobra.Command{Use: "ls", Short: "List the nodes", Example: "  kiln node ls", Args: cmdline.Takes(), RunE: a.RunOnFarm(listNodes)},
		&cobra.Command{
			Use: "show NAME", Short: "Show a node's hardware, SDKs and tools", Example: "  kiln node show dpu-03",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(showNode),
		},
		drainCommand(a),
		&cobra.Command{
			Use: "resume NAME", Short: "Give a drained node jobs again", Example: "  kiln node resume dpu-03",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(resumeNode),
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Forget an offline node, and revoke its credential", Example: "  kiln node rm dpu-03",
			Args: cmdline.Takes("NAME"), ValidArgsFunction: names, RunE: a.RunOnFarm(removeNode),
		},
	)
}

func listNodes(ctx context.Context, a *app.App, _ []string) error {
	reply, err := a.Farm.ListNodes(ctx, &kilnv1.ListNodesRequest{})
	if err != nil {
		return err
	}
	return app.OutputList(a, reply.GetNodes(), view.OfNode, "No nodes. 'kiln agent --help' says how to add one.", view.Nodes)
}

func showNode(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.GetNode(ctx, &kilnv1.GetNodeRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfNode(reply.GetNode()), func() { view.NodeDetails(a.Out, reply.GetNode()) })
}

func drainCommand(a *app.App) *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use: "drain NAME", Short: "Let a node's jobs end, and start no more there", Example: "  kiln node drain dpu-03 --reason 'firmware update'",
		Args: cmdline.Takes("NAME"), ValidArgsFunction: complete.FromFarm(a, complete.NodeNames),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, args []string) error {
			reply, err := a.Farm.DrainNode(ctx, &kilnv1.DrainNodeRequest{Name: args[0], Reason: strings.ToValidUTF8(reason, "?")})
			if err != nil {
				return err
			}
			return app.Output(a, view.OfNode(reply.GetNode()), func() {
				a.Out.Linef("%s is drained, and still runs %s.", args[0], english.Plural(int(reply.GetNode().GetRunningJobs()), "job", ""))
			})
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "tell those who wait for it why, in `TEXT`")
	return command
}

func resumeNode(ctx context.Context, a *app.App, args []string) error {
	reply, err := a.Farm.ResumeNode(ctx, &kilnv1.ResumeNodeRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return app.Output(a, view.OfNode(reply.GetNode()), func() { view.NodeLine(a.Out, reply.GetNode()) })
}

func removeNode(ctx context.Context, a *app.App, args []string) error {
	if _, err := a.Farm.RemoveNode(ctx, &kilnv1.RemoveNodeRequest{Name: args[0]}); err != nil {
		return err
	}
	return a.ConfirmRemoved("Removed", args[0])
}
