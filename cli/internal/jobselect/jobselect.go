// Package jobselect is the -t flag, which chooses among a build's jobs.
package jobselect

import (
	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AddFlag adds -t to a command whose argument is a build.
func AddFlag(a *app.App, command *cobra.Command, targets *[]string) {
	command.Flags().StringArrayVarP(targets, "target", "t", nil, "only this `TARGET` or job; may be a glob, and repeated")
	complete.Flag(command, "target", complete.FromFarm(a, complete.JobNames))
}

// Matching returns the jobs of a build that match the values of -t, or all jobs if there are none.
func Matching(build *kilnv1.Build, targets []string) ([]*kilnv1.Job, error) {
	selection := recipe.Select(targets)
	var jobs []*kilnv1.Job
	for _, job := range build.GetJobs() {
		if selection.Picks(job.GetTarget(), job.GetName()) {
			jobs = append(jobs, job)
		}
	}
	return jobs, selection.Err()
}
