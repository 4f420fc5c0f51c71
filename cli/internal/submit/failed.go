package submit

import (
	"context"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// numberOfTwin tells tests of the same name apart. A harness knows them only by that name.
var numberOfTwin = regexp.MustCompile(` #\d+$`)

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
			targets, names = append(targets, job.GetName()), append(names, numberOfTwin.ReplaceAllString(test.GetName(), ""))
		}
	}
	if len(names) == 0 {
		s.Status.Linef("kiln: no test failed in build %d, so --failed has nothing to run", last.GetId())
		return exit.Failed
	}
	slices.Sort(names)
	o.Overrides.Targets, names = slices.Compact(targets), slices.Compact(names)
	if len(names) > recipe.MaxTestGlobs {
		s.Status.Linef("Running all tests, since more than %d did not pass in build %d.", recipe.MaxTestGlobs, last.GetId())
		return nil
	}
	o.Overrides.Tests.Only = names
	s.Status.Linef("Running %s that did not pass in build %d.", english.Plural(len(names), "test", ""), last.GetId())
	return nil
}
