package inspect

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/worktree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type getOptions struct {
	targets         []string
	dir, tree       string
	compileCommands bool
}

// GetCommand is 'kiln get'.
func GetCommand(a *app.App) *cobra.Command {
	var o getOptions
	command := &cobra.Command{
		Use:   "get ID -o DIR",
		Short: "Download what a build installed, and its artifacts",
		Long: `Download what each job installed to DIR/JOB, with an env.sh that makes it usable there.
The recipe's artifacts, and the logs of a failed configure, go to DIR/JOB/artifacts.
An earlier download is replaced, unless you have changed something in it.

With --compile-commands it writes DIR/compile_commands.json instead, for clangd in your own checkout,
and the headers that the job generated to DIR/kiln-generated. Of several jobs, it takes the first.`,
		Example:           "  kiln get 42 -t x86-cuda -o out\n  . out/x86-cuda/env.sh && ucx_info -v\n  kiln get 42 --compile-commands -o .",
		Args:              cmdline.Takes("ID"),
		ValidArgsFunction: complete.FromFarm(a, complete.BuildIDs),
		RunE:              a.RunOnBuild(func(ctx context.Context, a *app.App, id uint64) error { return runGet(ctx, a, id, o) }),
	}
	jobselect.AddFlag(a, command, &o.targets)
	command.Flags().StringVarP(&o.dir, "output", "o", "", "write into `DIR`")
	command.Flags().BoolVar(&o.compileCommands, "compile-commands", false, "get what an editor needs, and not the installed files")
	command.Flags().StringVar(&o.tree, "tree", "", "write the commands for the checkout in `DIR` (default: this tree)")
	complete.Flag(command, "tree", complete.Dirs)
	_ = command.MarkFlagRequired("output")
	complete.Flag(command, "output", complete.Dirs)
	return command
}

type downloadJSON struct {
	Job string `json:"job"`
	Dir string `json:"dir"`
}

func runGet(ctx context.Context, a *app.App, id uint64, o getOptions) error {
	if o.tree != "" && !o.compileCommands {
		return exit.Usagef("--tree is only for --compile-commands")
	}
	build, err := a.Farm.Build(ctx, id)
	if err != nil {
		return err
	}
	jobs, err := jobselect.Matching(build, o.targets)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(jobs, func(j *kilnv1.Job) bool { return !j.GetState().Ended() }); i >= 0 {
		return fmt.Errorf("%s is still %s; run 'kiln wait %d' first, or choose other jobs with -t", jobs[i].GetName(), jobs[i].GetState().Word(), id)
	}
	if o.dir, err = filepath.Abs(o.dir); err != nil {
		return err
	} else if o.compileCommands {
		return getCompileCommands(ctx, a, id, jobs, o)
	}
	return getOutputs(ctx, a, id, jobs, o.dir)
}

func getOutputs(ctx context.Context, a *app.App, id uint64, jobs []*kilnv1.Job, dir string) error {
	downloads := []downloadJSON{}
	for _, job := range jobs {
		if job.GetRun() != nil && len(jobs) > 1 {
			continue
		} else if result := job.LastAttempt().GetResult(); len(result.GetInstalledTree())+len(result.GetArtifactTree()) == 0 {
			a.Status.Linef("%s (%s) installed nothing, and has no artifacts.", job.GetName(), job.GetState().Word())
			continue
		}
		if name := job.GetName(); !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
			return fmt.Errorf("the coordinator names a job %q, which is not safe as a directory's name", name)
		}
		download := downloadJSON{job.GetName(), filepath.Join(dir, job.GetName())}
		if err := a.Farm.Download(ctx, id, job, download.Dir); err != nil {
			return err
		}
		downloads = append(downloads, download)
	}
	return app.Output(a, downloads, func() {
		for _, download := range downloads {
			a.Out.Linef("%s", worktree.ShortPath(download.Dir))
		}
	})
}
