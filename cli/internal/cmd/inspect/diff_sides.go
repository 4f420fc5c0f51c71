package inspect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/view"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// diffSide is what an argument of 'kiln diff' names.
type diffSide struct {
	name  string
	build *kilnv1.Build
	// jobs returns the side's jobs, except the skipped ones.
	jobs []*kilnv1.Job
}

type jobPair [2]*kilnv1.Job

func findSide(ctx context.Context, a *app.App, argument string) (*diffSide, error) {
	name, target, isNarrowed := strings.Cut(argument, ":")
	if name == "" || isNarrowed && target == "" {
		return nil, exit.Usagef("%q is not a build's id or a release's name, with an optional :JOB", argument)
	}
	build, err := buildNamed(ctx, a, name)
	if err != nil {
		return nil, err
	}
	jobs := build.GetJobs()
	if isNarrowed {
		if jobs, err = jobselect.Matching(build, []string{target}); err != nil {
			return nil, fmt.Errorf("%s: %w", argument, err)
		}
	}
	ran := slices.DeleteFunc(slices.Clone(jobs), func(j *kilnv1.Job) bool { return j.GetState() == kilnv1.State_STATE_SKIPPED })
	if len(ran) == 0 {
		return nil, fmt.Errorf("%s was skipped, so there is nothing to compare", argument)
	}
	return &diffSide{name, build, ran}, nil
}

// buildNamed finds a build by its id, or by the name of its release.
func buildNamed(ctx context.Context, a *app.App, name string) (*kilnv1.Build, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(name, "#"), 10, 64)
	if err != nil {
		reply, err := a.Farm.GetRelease(ctx, &kilnv1.GetReleaseRequest{Name: name})
		if err != nil {
			return nil, err
		}
		if release := reply.GetRelease(); release.GetState() != kilnv1.State_STATE_PASSED {
			a.Status.Linef("The release %s is not published (%s), so this is only its build.", name, release.GetState().Word())
		}
		id = reply.GetRelease().GetBuildId()
	}
	return a.Farm.Build(ctx, id)
}

func buildsAndReleases(ctx context.Context, a *app.App, args []string) []string {
	return append(complete.BuildIDs(ctx, a, args), complete.ReleaseNames(ctx, a, args)...)
}

// pairJobs matches the jobs of two sides by name. If each side has only one job, it pairs those.
func pairJobs(from, to *diffSide) (pairs []jobPair, err error) {
	for _, before := range from.jobs {
		for _, after := range to.jobs {
			if before.GetName() == after.GetName() || len(from.jobs) == 1 && len(to.jobs) == 1 {
				pairs = append(pairs, jobPair{before, after})
			}
		}
	}
	if len(pairs) == 0 {
		return nil, exit.Usagef("%s and %s have no job in common; name one of each, as in 'kiln diff %[1]s:%[3]s %[2]s:%[4]s'",
			from.name, to.name, from.jobs[0].GetName(), to.jobs[0].GetName())
	}
	for _, pair := range pairs {
		for i, side := range []*diffSide{from, to} {
			if job := pair[i]; !job.GetState().Ended() {
				return nil, fmt.Errorf("%s:%s is still %s; run 'kiln wait %d' first", side.name, job.GetName(), job.GetState().Word(), side.build.GetId())
			}
		}
	}
	return pairs, nil
}

func (side *diffSide) view(pairs []jobPair) view.DiffSide {
	unpaired := slices.DeleteFunc(slices.Clone(side.jobs), func(job *kilnv1.Job) bool {
		return slices.ContainsFunc(pairs, func(pair jobPair) bool { return slices.Contains(pair[:], job) })
	})
	return view.OfDiffSide(side.name, side.build, unpaired)
}
