//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// The large farm has 2,000 agents and 100,000 jobs, and the small one a tenth of each.
const (
	rowFarmConnect = "A large farm: its agents join"
	rowFarmQueue   = "A large farm: its jobs are queued"
	rowFarmRestart = "A large farm: restart with the full queue"
	rowFarmDrain   = "A large farm: the queue drains"
	rowFarmLatency = "A large farm: a freed agent's next job, p99"
	rowFarmMemory  = "A large farm: the coordinator's peak memory"
)

var scaleGroup = group{[]string{rowFarmConnect, rowFarmQueue, rowFarmRestart, rowFarmDrain, rowFarmLatency, rowFarmMemory}, measureScale}

// farmSize is how much a simulation has of everything.
type farmSize struct{ agents, jobs int }

func (s farmSize) followers() int { return s.agents / 10 }

// finishRate is that of a farm whose jobs take about ten seconds.
func (s farmSize) finishRate() int { return s.agents / 10 }

func (s farmSize) String() string {
	return fmt.Sprintf("%s agents, %s jobs", humanize.Comma(int64(s.agents)), humanize.Comma(int64(s.jobs)))
}

// scaleFigures are what one size measures.
type scaleFigures struct {
	join, queue, restart, drain time.Duration
	p50, p99                    time.Duration
	drained                     int
	peak                        byteCount
}

func measureScale(ctx context.Context, l *lab) error {
	const aboutTenTimes = 12
	smallSize, largeSize := farmSize{200, 10_000}, farmSize{2_000, 100_000}
	small, err := l.simulate(ctx, smallSize)
	if err != nil {
		return err
	}
	large, err := l.simulate(ctx, largeSize)
	if err != nil {
		return err
	}
	l.add(atMost(rowFarmConnect, large.join, "a tenth", small.join, aboutTenTimes))
	l.add(atMost(rowFarmQueue, large.queue, "a tenth", small.queue, aboutTenTimes))
	l.add(atMost(rowFarmRestart, large.restart, "a tenth", small.restart, aboutTenTimes))
	l.add(atMost(rowFarmDrain, large.drain, "a tenth", small.drain, aboutTenTimes))
	l.add(under(rowFarmLatency, large.p99, 50*time.Millisecond))
	l.add(under(rowFarmMemory, large.peak, 1<<30))
	l.notef(rowFarmQueue, "%v; a tenth is %v. Each size runs once.", largeSize, smallSize)
	l.notef(rowFarmDrain, "%.0f jobs a second; a tenth: %.0f.", float64(large.drained)/large.drain.Seconds(), float64(small.drained)/small.drain.Seconds())
	l.notef(rowFarmLatency, "at %d finishes a second, p50 %s; a tenth: at %d a second, p50 %s and p99 %s.",
		largeSize.finishRate(), format(large.p50), smallSize.finishRate(), format(small.p50), format(small.p99))
	l.notef(rowFarmMemory, "resident, with the database's mapped pages; a tenth: %s.", format(small.peak))
	return nil
}

// simulate takes a farm of one size through all its phases.
func (l *lab) simulate(ctx context.Context, size farmSize) (scaleFigures, error) {
	f, err := l.startCoordinator(ctx)
	if err != nil {
		return scaleFigures{}, err
	}
	defer f.stop()
	s := newSimulation(ctx, f, size)
	defer s.close()
	for _, phase := range []struct {
		run  func() error
		took *time.Duration
	}{
		{s.createTokens, nil}, {s.join, &s.figures.join}, {s.queue, &s.figures.queue}, {s.restart, &s.figures.restart},
		{s.follow, nil}, {s.pace, nil}, {s.drain, &s.figures.drain}, {s.checkEnd, nil},
	} {
		start := time.Now()
		if err := phase.run(); err != nil {
			return s.figures, fmt.Errorf("%v: %w", size, err)
		}
		if phase.took != nil {
			*phase.took = time.Since(start)
		}
	}
	return s.figures, nil
}
