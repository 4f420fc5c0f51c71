//go:build linux

package main

import (
	"context"
	"slices"
	"syscall"
	"time"
)

// A trial does its work once, checks the outcome, and returns how long the work alone took.
type trial func(context.Context) (time.Duration, error)

// interleave runs the trials in turn, so that a change in the machine's load hits them alike, and returns their medians.
func interleave(ctx context.Context, runs int, trials ...trial) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(trials))
	for range runs {
		for i, try := range trials {
			took, err := try(ctx)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	medians := make([]time.Duration, len(trials))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians, nil
}

func median[Q quantity](samples []Q) Q {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// settle flushes what the set-up or the last trial has written, so that the next trial does not pay for it.
func settle() { syscall.Sync() }

// quickRuns returns the number of runs for work that takes under a second, whose times vary more.
func (o options) quickRuns() int { return 3 * o.runs }
