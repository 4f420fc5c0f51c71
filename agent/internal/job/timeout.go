package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// timeout counts only the time in which the job's own work runs, and not the time in which it waits for the farm.
type timeout struct {
	limit time.Duration
	spent stopwatch
}

func newTimeout(spec *kilnv1.JobSpec) timeout {
	return timeout{limit: cmp.Or(spec.GetTimeout().AsDuration(), recipe.DefaultTimeout)}
}

// run returns a context that ends when the time is up. The time counts until pause is called.
func (t *timeout) run(ctx context.Context) (_ context.Context, pause func()) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.limit-t.spent.total, &verdict.Failure{Reason: fmt.Sprintf("timed out after %v", t.limit), Kind: finding.Timeout})
	stop := t.spent.start()
	return ctx, func() {
		stop()
		cancel()
	}
}

func isTimeout(err error) bool {
	failure, isFailure := errors.AsType[*verdict.Failure](err)
	return isFailure && failure.Kind == finding.Timeout
}
