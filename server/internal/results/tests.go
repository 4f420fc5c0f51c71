package results

import (
	"cmp"
	"maps"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// SendTests sends the results of a job's tests, in pages.
func (r *Reader) SendTests(request *kilnv1.ListTestsRequest, send func([]*kilnv1.TestResult) error) error {
	const pageSize = 100 // With the longest outputs, that still fits a message.
	build, err := r.Builds.Build(request.GetId())
	if err != nil {
		return err
	}
	job, index, err := FindJob(build, request.GetJob())
	if err != nil {
		return err
	}
	tests, err := r.Content.ReadTests(job.LastAttempt().GetResult().GetRecordTree())
	if !job.GetState().Ended() {
		tests = r.Builds.TestsSoFar(build.GetId(), index)
		kilnv1.SortTests(tests)
	}
	if limit := int(request.GetLimit()); limit > 0 {
		tests = tests[:min(len(tests), limit)]
	}
	for page := range slices.Chunk(tests, pageSize) {
		if err == nil {
			err = send(page)
		}
	}
	return err
}

// TestHistory finds a test in a build, and in the earlier ones with its owner, recipe and branch. It leaves out those of bisections.
func (r *Reader) TestHistory(request *kilnv1.GetTestHistoryRequest) (*kilnv1.GetTestHistoryResponse, error) {
	const mostBuilds = 100
	last, err := r.Builds.Build(request.GetId())
	if err != nil {
		return nil, err
	}
	reply, byJob := &kilnv1.GetTestHistoryResponse{}, map[string]*kilnv1.TestHistory{}
	filter := store.Filter{Owner: last.GetOwner(), Recipe: last.GetRecipeName(), Branch: last.GetBranch(), Also: func(b *kilnv1.Build) bool {
		return b.GetId() == last.GetId() || b.GetId() < last.GetId() && b.GetBranch() == last.GetBranch() && b.GetOrigin() != kilnv1.OriginBisect
	}}
	for build, err := range r.Store.AllBuilds(filter) {
		if err != nil {
			return nil, err
		} else if !slices.ContainsFunc(build.GetJobs(), hasTests) {
			continue
		} else if err := r.addOutcomes(byJob, build, request.GetTest()); err != nil {
			return nil, err
		}
		reply.Builds++
		if reply.GetBuilds() == mostBuilds {
			break
		}
	}
	for _, history := range byJob {
		findFirstFailure(history)
	}
	reply.Jobs = slices.SortedFunc(maps.Values(byJob), func(a, b *kilnv1.TestHistory) int {
		return cmp.Or(cmp.Compare(a.GetOutcomes()[0].GetResult().GetState(), b.GetOutcomes()[0].GetResult().GetState()), cmp.Compare(a.GetJob(), b.GetJob()))
	})
	return reply, nil
}

func hasTests(job *kilnv1.Job) bool {
	return job.GetState().Ended() && job.LastAttempt().GetResult().GetTests() != nil
}

func (r *Reader) addOutcomes(byJob map[string]*kilnv1.TestHistory, build *kilnv1.Build, test string) error {
	for _, job := range build.GetJobs() {
		if !hasTests(job) {
			continue
		}
		result, err := r.Content.FindTest(job.LastAttempt().GetResult().GetRecordTree(), test)
		if err != nil {
			return err
		} else if result == nil {
			continue
		}
		history := cmp.Or(byJob[job.GetName()], &kilnv1.TestHistory{Job: job.GetName()})
		result.Output, byJob[job.GetName()] = "", history
		history.Outcomes = append(history.Outcomes, &kilnv1.TestOutcome{BuildId: build.GetId(), Commit: build.GetCommit(), CommitSubject: build.GetCommitSubject(),
			Dirty: build.GetDirty(), At: build.GetCreatedAt(), Result: result})
	}
	return nil
}

// findFirstFailure looks past the builds that skipped the test. A flaky test has passed.
func findFirstFailure(history *kilnv1.TestHistory) {
	for _, outcome := range history.GetOutcomes() {
		if state := outcome.GetResult().GetState(); state == kilnv1.TestState_TEST_STATE_FAILED {
			history.FirstFailure = outcome
		} else if state != kilnv1.TestState_TEST_STATE_SKIPPED {
			if history.GetFirstFailure() != nil {
				history.LastPass = outcome
			}
			return
		}
	}
}
