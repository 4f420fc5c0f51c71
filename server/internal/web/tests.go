package web

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// jobTests are the first of a job's tests.
type jobTests struct {
	Job, Counts string
	HasFailures bool
	Tests       []*kilnv1.TestResult
	// More counts those that are left out.
	More int
}

// testsOf returns the tests of each job that has run any. It keeps a page small by showing fewer of each job if there are many jobs.
func testsOf(v *visit, b *kilnv1.Build) (all []jobTests, _ error) {
	const rowsOnPage, leastRows = 500, 10
	request := &kilnv1.ListTestsRequest{Id: b.GetId(), Limit: int32(max(leastRows, rowsOnPage/max(1, len(b.GetJobs()))))}
	for _, j := range b.GetJobs() {
		counts := describe.Attempt(j).GetResult().GetTests()
		if counts == nil {
			continue
		}
		job := jobTests{Job: j.GetName(), Counts: describe.Tests(j), HasFailures: counts.GetFailed()+counts.GetFlaky() > 0}
		request.Job = j.GetName()
		stream, err := v.api.ListTests(v.ctx, request)
		for err == nil {
			var page *kilnv1.ListTestsResponse
			page, err = stream.Recv()
			job.Tests = append(job.Tests, page.GetTests()...)
		}
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
		job.More = max(0, int(counts.GetFailed()+counts.GetFlaky()+counts.GetPassed()+counts.GetSkipped())-len(job.Tests))
		all = append(all, job)
	}
	return all, nil
}

type testPage struct {
	Name   string
	Build  *kilnv1.Build
	Builds int
	Jobs   []*kilnv1.TestHistory
}

func serveTest(v *visit) error {
	name := strings.ToValidUTF8(v.r.FormValue("name"), "?")
	build, buildErr := v.api.GetBuild(v.ctx, &kilnv1.GetBuildRequest{Id: v.id()})
	history, err := v.api.GetTestHistory(v.ctx, &kilnv1.GetTestHistoryRequest{Id: v.id(), Test: name})
	if err := cmp.Or(buildErr, err); err != nil {
		return err
	}
	return v.show(page{Template: "test", Title: name, Section: "/", Body: testPage{name, build.GetBuild(), int(history.GetBuilds()), history.GetJobs()}})
}
