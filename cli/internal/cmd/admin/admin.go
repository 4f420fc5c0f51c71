// Package admin has the commands for logins, tokens and the coordinator's data.
package admin

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Command is 'kiln admin'.
func Command(a *app.App) *cobra.Command {
	command := cmdline.Parent("admin", "Look after the coordinator's data", "  kiln admin backup kiln.tar.zst\n  kiln admin check",
		&cobra.Command{
			Use: "backup FILE", Short: "Back a running coordinator up",
			Long: `Back a running coordinator up to FILE, or with - to stdout: records, logs, source trees and outputs,
as they were at one moment. It holds the CA's key and the admin's token, so keep it private.`,
			Example: "  kiln admin backup kiln-$(date +%F).tar.zst", Args: cmdline.Takes("FILE"), RunE: a.RunOnFarm(backUp),
		},
		checkCommand(a),
		&cobra.Command{
			Use: "prune", Short: "Apply the coordinator's retention now", Example: "  kiln admin prune",
			Args: cmdline.Takes(), RunE: a.RunOnFarm(runPrune),
		},
		trailCommand(a),
	)
	command.AddCommand(offlineCommands(a)...)
	return command
}

func backUp(ctx context.Context, a *app.App, args []string) error {
	path := args[0]
	if path == "-" && (a.JSON || a.Out.Live) {
		return exit.Usagef("a backup is binary; name a FILE, or pipe it on without --json")
	} else if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != "-" {
		return exit.Usagef("%s is not a file; name one, or give - for stdout", path)
	}
	stream, err := a.Farm.Backup(ctx, &kilnv1.BackupRequest{})
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = io.Copy(os.Stdout, transport.ChunkReader(stream.Recv))
		return err
	}
	// An earlier backup is replaced only when this one is complete.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return exit.Usagef("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // After the rename there is nothing to clean.
	size, err := io.Copy(file, transport.ChunkReader(stream.Recv))
	if err == nil {
		err = errors.Join(file.CloseAtomicallyReplace(), disk.Sync(filepath.Dir(path)))
	}
	if err != nil {
		return err
	}
	return app.Output(a, view.Backup{File: path, Bytes: size}, func() { a.Out.Linef("Wrote %s, %s.", path, humanize.IBytes(uint64(size))) })
}

func checkCommand(a *app.App) *cobra.Command {
	var dataDir string
	command := &cobra.Command{
		Use: "check [--data DIR]", Short: "Check every record, log and blob",
		Long:    "Check every record, log and blob of the running coordinator, or of a stopped one's DIR. It changes nothing, and exits with 1 if something is wrong.",
		Example: "  kiln admin check\n  kiln admin check --data /var/lib/kiln", Args: cmdline.Takes(),
		RunE: a.Run(func(ctx context.Context, a *app.App, _ []string) error { return runCheck(ctx, a, dataDir) }),
	}
	command.Flags().StringVar(&dataDir, "data", "", "check the `DIR` of a coordinator that is stopped")
	return command
}

// runCheck checks dataDir, or the running coordinator if dataDir is empty.
func runCheck(ctx context.Context, a *app.App, dataDir string) (err error) {
	var report *kilnv1.CheckStoreResponse
	if dataDir != "" {
		report, err = checkDataDir(ctx, dataDir)
	} else if err = a.Connect(ctx); err == nil {
		report, err = a.Farm.CheckStore(ctx, &kilnv1.CheckStoreRequest{})
	}
	if err == nil {
		err = app.Output(a, view.OfCheck(report), func() { view.CheckReport(a.Out, report) })
	}
	if err == nil && report.GetProblemCount() > 0 {
		return exit.Failed
	}
	return err
}

func runPrune(ctx context.Context, a *app.App, _ []string) error {
	removed, err := a.Farm.Prune(ctx, &kilnv1.PruneRequest{})
	if err != nil {
		return err
	}
	return app.Output(a, view.Pruned{Builds: removed.GetBuilds(), Logs: removed.GetLogs(), Images: removed.GetImages(), Blobs: removed.GetBlobs(), Bytes: removed.GetBytes()}, func() {
		a.Out.Linef("Removed %s, the logs of %d, and %s: %s.", english.Plural(int(removed.GetBuilds()), "build", ""), removed.GetLogs(),
			english.Plural(int(removed.GetBlobs()), "blob", ""), humanize.IBytes(uint64(removed.GetBytes())))
		if removed.GetImages() > 0 {
			a.Out.Linef("That includes %s.", english.Plural(int(removed.GetImages()), "image", ""))
		}
	})
}

func trailCommand(a *app.App) *cobra.Command {
	var limit uint
	var user string
	command := &cobra.Command{
		Use: "audit", Short: "List who did what, the newest first", Example: "  kiln admin audit --user ci -n 20", Args: cmdline.Takes(),
		RunE: a.RunOnFarm(func(ctx context.Context, a *app.App, _ []string) error {
			return listTrail(ctx, a, user, int(limit))
		}),
	}
	command.Flags().UintVarP(&limit, "limit", "n", 50, "list at most `N` events; 0 for all")
	command.Flags().StringVar(&user, "user", "", "only what `USER` did")
	return command
}

func listTrail(ctx context.Context, a *app.App, user string, limit int) error {
	var events []*kilnv1.AuditEvent
	var before uint64
	for more := true; more; more = before != 0 && (limit == 0 || len(events) < limit) {
		page, err := a.Farm.ListAuditEvents(ctx, &kilnv1.ListAuditEventsRequest{PageSize: int32(min(limit-len(events), 1000)), BeforeId: before, User: user})
		if err != nil {
			return err
		}
		events, before = append(events, page.GetEvents()...), page.GetNextBeforeId()
	}
	return app.OutputList(a, events, view.OfTrailEvent, "No events.", view.TrailEvents)
}
