package follow

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AddJUnitFlag adds --junit, and checks before the command runs that its file can be written.
func AddJUnitFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "junit", "", "write a JUnit report to `FILE`, with a test case for each job and each test")
	command.PreRunE = func(*cobra.Command, []string) error {
		switch detach, _ := command.Flags().GetBool("detach"); {
		case *path == "":
			return nil
		case *path == "-":
			return exit.Usagef("--junit needs a file, since stdout has the verdict")
		case detach:
			return exit.Usagef("--detach leaves before there is a verdict; give --junit to 'kiln wait'")
		}
		if err := prepareReportFile(*path); err != nil {
			return exit.Usagef("--junit: %w", err)
		}
		return nil
	}
}

// prepareReportFile checks before a build that its report can be written. It removes an earlier report, which a CI system would
// mistake for this run's if no build started.
func prepareReportFile(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // A device, a pipe or a link is not kiln's to remove.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(path))
}

// ReportToCI annotates a build under GitHub Actions, and writes its JUnit report if there is a path for that.
func (f *Follower) ReportToCI(ctx context.Context, build *kilnv1.Build, junitPath string) error {
	if f.Status.UnderActions {
		view.Annotations(f.Status, build, f.sourceTree()) // The runner reads stderr too, and stdout may hold JSON.
	}
	if junitPath == "" {
		return nil
	}
	tails := map[string][]string{}
	for _, job := range build.GetJobs() {
		if step := view.StepIn(job, kilnv1.StepState_STEP_STATE_FAILED); step != nil {
			tails[job.GetName()] = f.tail(ctx, build, job, step)
		}
	}
	var report []byte
	tests, err := TestsOf(ctx, f.App, build)
	if err == nil {
		report, err = view.JUnit(build, f.sourceTree(), tails, tests)
	}
	if err == nil {
		err = os.WriteFile(junitPath, report, 0o666)
	}
	if err != nil {
		return fmt.Errorf("%w; 'kiln show %d --junit FILE' writes the report again", err, build.GetId())
	}
	return nil
}

// TestsOf returns the results of a build's tests, job by job.
func TestsOf(ctx context.Context, a *app.App, build *kilnv1.Build) (all []view.JobTest, _ error) {
	for _, job := range build.GetJobs() {
		results, err := a.Farm.Tests(ctx, build.GetId(), job)
		if err != nil {
			return nil, err
		}
		all = append(all, view.Each(results, func(r *kilnv1.TestResult) view.JobTest { return view.JobTest{Job: job.GetName(), TestResult: r} })...)
	}
	return all, nil
}

// sourceTree is the tree that was sent, or else the one that 'kiln build' would take here.
func (f *Follower) sourceTree() view.Tree {
	dir, _ := worktree.Find(f.TreeDir) // Without one, paths stay as the findings have them.
	return view.Tree{Files: os.DirFS(dir), Dir: source.PathInRepository(dir)}
}
