package client

import (
	"context"
	"errors"
	"io"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// LastBuild returns the user's newest build of a checkout for which wanted is true, or nil. The builds of a bisection do not count.
func (c *Client) LastBuild(ctx context.Context, checkout string, wanted func(*kilnv1.Build) bool) (found *kilnv1.Build, _ error) {
	for request := (&kilnv1.ListBuildsRequest{Checkout: checkout, PageSize: 10}); ; {
		reply, err := c.ListBuilds(ctx, request)
		for _, build := range reply.GetBuilds() {
			if build.GetCheckout() == checkout && build.GetOrigin() != kilnv1.OriginBisect && wanted(build) {
				return build, nil
			}
		}
		if request.BeforeId = reply.GetNextBeforeId(); request.GetBeforeId() == 0 {
			return found, err
		}
	}
}

// Tests returns the results of a job's tests, the failed ones first.
func (c *Client) Tests(ctx context.Context, build uint64, job *kilnv1.Job) (tests []*kilnv1.TestResult, _ error) {
	if job.LastAttempt().GetResult().GetTests() == nil {
		return nil, nil
	}
	stream, err := c.ListTests(ctx, &kilnv1.ListTestsRequest{Id: build, Job: job.GetName()})
	for err == nil {
		var page *kilnv1.ListTestsResponse
		page, err = stream.Recv()
		tests = append(tests, page.GetTests()...)
	}
	if errors.Is(err, io.EOF) {
		return tests, nil
	}
	return nil, err
}
