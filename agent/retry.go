package agent

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/errtype"
)

// interrupted is the error of a call that worked until its connection was lost.
// It resets the back-off, because the long pauses of an earlier outage could exceed a short lease.
type interrupted struct{ error }

func (e interrupted) GRPCStatus() *status.Status { return status.Convert(e.error) }

// retry calls try until it succeeds, fails with an error that is not retryable, or ctx ends.
func (a *agent) retry(ctx context.Context, what string, try func() error) error {
	// Pauses grow from 25-50 ms to 1-2 s. They are random so that a farm's agents do not all come back at once.
	const longestPause = 2 * time.Second
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 37500 * time.Microsecond, MaxInterval: 1500 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}
	pauses.Reset()
	var said string
	for {
		start := time.Now()
		err := try()
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		} else if !isRetryable(err) {
			return err
		}
		if errtype.Is[interrupted](err) || time.Since(start) > longestPause {
			pauses.Reset()
			said = ""
		}
		if message := status.Convert(err).Message(); message != said {
			said = message
			a.log.Warn("no answer from the coordinator; trying again", zap.String("call", what), zap.String("error", message))
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// isRetryable is true for a lost connection, and for a temporary problem of the coordinator such as a full disk.
func isRetryable(err error) bool {
	s, fromCall := status.FromError(err)
	return fromCall && slices.Contains([]codes.Code{codes.Unavailable, codes.Internal, codes.Canceled, codes.OutOfRange}, s.Code())
}
