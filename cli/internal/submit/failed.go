package submit

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/worktree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ChooseFailedTests narrows the options to the tests that did not pass when the tree's tests last ran, and to their jobs.
func (s *Submitter) ChooseFailedTests(ctx context.Context, o *Options) error {
	dir, err := worktree.Find(o.Dir)
	if err != nil {
		return err
	} else if err := s.Connect(ctx); err != nil {
		return err
	}
	hasTests := func(j *kilnv1.Job) bool { return j.LastAttempt().GetResult().GetTests() != nil }
	last, err := s.Farm.LastBuild(ctx, worktree.CheckoutID(dir), func(b *kilnv1.Build) bool {
		jobs, _ := jobselect.Matching(b, o.Overrides.GetTargets()) // A build of other targets has none.
		return slices.ContainsFunc(jobs, hasTests)
	})
	if err != nil {
		return err
	} else if last == nil {
		return exit.Usagef("this tree's tests have not run yet; leave out --failed")
	}
	jobs, _ := jobselect.Matching(last, o.Overrides.GetTargets())
	var targets, names []string
	for _, job := range jobs {
		results, err := s.Farm.Tests(ctx, last.GetId(), job)
		if err != nil {
			return err
		}
		for _, test := range kilnv1.FailedTests(results) {
			targets, names = append(targets, job.GetName()), append(names, test.GetName())
		}
	}
	if len(names) == 0 {
		s.Status.Linef("kiln: no test failed in build %d, so --failed has nothing to run", last.GetId())
		return exit.Failed
	}
	slices.Sort(names)
	o.Overrides.Targets, o.Overrides.Tests.Only = slices.Compact(targets), slices.Compact(names)
	s.Status.Linef("Running %s that did not pass in build %d.", english.Plural(len(o.Overrides.GetTests().GetOnly()), "test", ""), last.GetId())
	return nil
}
