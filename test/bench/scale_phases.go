//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const pacedSeconds = 15

func (s *simulation) builds() int { return s.size.jobs / jobsPerRound * buildsPerRound }

func (s *simulation) pacedJobs() int { return pacedSeconds * s.size.finishRate() }

func (s *simulation) join() error {
	if err := s.each(s.size.agents, s.startAgent); err != nil {
		return err
	}
	return s.awaitAgents()
}

func (s *simulation) awaitAgents() error {
	for range s.size.agents {
		if _, err := receive(s, s.welcomes); err != nil {
			return err
		}
	}
	return nil
}

// queue submits every build. The agents take their first jobs, and hold them.
func (s *simulation) queue() error {
	return s.each(s.builds(), func(i int) error {
		reply, err := s.users[i%len(s.users)].SubmitBuild(s.ctx, simulatedBuild(i, s.tree))
		if err == nil && reply.GetBuild() == nil {
			return fmt.Errorf("a build was not queued: %v", reply)
		}
		return err
	})
}

// restart lasts until every agent is back.
func (s *simulation) restart() (err error) {
	f := s.farm
	if err := s.notePeak(); err != nil {
		return err
	}
	f.coordinator.stop()
	f.coordinator, err = (shell{}).start(context.WithoutCancel(s.ctx), f.path("server.log"), f.binary, "server", "--data", f.path("server"), "--listen", f.token.Address)
	if err != nil {
		return err
	}
	if err := f.coordinator.await("coordinator listening"); err != nil {
		return err
	}
	return s.awaitAgents()
}

func (s *simulation) notePeak() error {
	peak, err := s.farm.coordinator.memory("VmHWM")
	s.figures.peak = max(s.figures.peak, peak)
	return err
}

// follow has each follower watch one build after another. Between them they see a tenth of the builds, from the queue to the end.
func (s *simulation) follow() error {
	for i := range s.size.followers() {
		s.play(func() error {
			for id := 1 + 10*i; id <= s.builds(); id += 10 * s.size.followers() {
				stream, err := s.users[i%len(s.users)].WatchBuild(s.ctx, &kilnv1.WatchBuildRequest{Id: uint64(id), LastLines: true}, grpc.WaitForReady(true))
				if err != nil {
					return err
				}
				if err := readToEnd(stream.Recv); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return nil
}

// pace finishes jobs by the clock, whether or not the coordinator keeps up, and takes each one's time to the next assignment.
func (s *simulation) pace() error {
	settle()
	start, interval := time.Now(), time.Second/time.Duration(s.size.finishRate())
	err := s.finish(s.pacedJobs(), func(i int) { time.Sleep(time.Until(start.Add(time.Duration(i) * interval))) })
	samples := make([]time.Duration, s.pacedJobs())
	for i := 0; i < len(samples) && err == nil; i++ {
		samples[i], err = receive(s, s.latencies)
	}
	slices.Sort(samples)
	s.figures.p50, s.figures.p99 = samples[len(samples)/2], samples[len(samples)*99/100]
	return err
}

// drain finishes each of the other jobs as soon as it is assigned.
func (s *simulation) drain() error {
	s.figures.drained = s.size.jobs - s.pacedJobs()
	return s.finish(s.figures.drained, func(int) {})
}

// finish ends count attempts, the oldest first, each once its call of await has returned.
func (s *simulation) finish(count int, await func(i int)) error {
	var calls sync.WaitGroup
	for i := range count {
		await(i)
		attempt, err := receive(s, s.attempts)
		if err != nil {
			s.fail(err)
			break
		}
		calls.Go(func() {
			if err := attempt.finish(); err != nil {
				s.fail(err)
			}
		})
	}
	calls.Wait()
	return context.Cause(s.ctx)
}

// checkEnd makes sure that every build has ended, and that no job was assigned twice.
func (s *simulation) checkEnd() error {
	reply, err := kilnv1.NewFarmServiceClient(s.farm.conn).GetFarm(s.ctx, &kilnv1.GetFarmRequest{}, grpc.WaitForReady(true))
	if err == nil && (reply.GetActiveBuilds() > 0 || len(s.attempts) > 0) {
		err = fmt.Errorf("%d builds and %d attempts are left over", reply.GetActiveBuilds(), len(s.attempts))
	}
	return cmp.Or(err, s.notePeak())
}
