//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var simulatedLog = bytes.Repeat([]byte("  CC       src/ucp/core/libucp_la-ucp_context.lo\n"), 20)

// simulatedAgent speaks the agent's protocol on a connection of its own, and builds nothing.
type simulatedAgent struct {
	*simulation
	client  kilnv1.AgentServiceClient
	machine *kilnv1.Machine

	mu   sync.Mutex
	held map[*kilnv1.AttemptRef]bool
	// freed has the times of the Finish calls that no assignment has followed yet.
	freed []time.Time
}

// simulatedAttempt is a job that an agent holds until the simulation has it finish.
type simulatedAttempt struct {
	agent      *simulatedAgent
	assignment *kilnv1.Assignment
}

// run keeps a session up through restarts of the coordinator.
func (a *simulatedAgent) run() error {
	for {
		if err := a.session(); status.Code(err) != codes.Unavailable && status.Code(err) != codes.Canceled || a.ctx.Err() != nil {
			return err
		}
	}
}

func (a *simulatedAgent) session() error {
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	stream, err := a.client.Session(ctx, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	a.mu.Lock()
	hello := &kilnv1.Hello{Protocol: kilnv1.Protocol, Instance: "1", Machine: a.machine, Attempts: slices.Collect(maps.Keys(a.held))}
	a.mu.Unlock()
	_ = stream.Send(&kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Hello{Hello: hello}}) // Recv has the reason for a failure.
	for {
		response, err := stream.Recv()
		switch {
		case err != nil:
			return err
		case response.GetWelcome() != nil:
			go beat(ctx, stream, response.GetWelcome().GetHeartbeatInterval().AsDuration())
			a.welcomes <- struct{}{}
		case response.GetAssignment() != nil:
			a.take(response.GetAssignment())
		default:
			return fmt.Errorf("an agent was told %v", response)
		}
	}
}

func beat(ctx context.Context, stream kilnv1.AgentService_SessionClient, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			_ = stream.Send(&kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Heartbeat{Heartbeat: &kilnv1.Heartbeat{}}}) // As above.
		case <-ctx.Done():
			return
		}
	}
}

func (a *simulatedAgent) take(assignment *kilnv1.Assignment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[assignment.GetAttempt()] = true
	if len(a.freed) > 0 {
		a.latencies <- time.Since(a.freed[0])
		a.freed = a.freed[1:]
	}
	a.attempts <- simulatedAttempt{a, assignment}
}

// finish sends a short log, progress, and a pass.
func (t simulatedAttempt) finish() error {
	a, ref := t.agent, t.assignment.GetAttempt()
	result := simulatedResult(t.assignment, a.machine, len(simulatedLog))
	if err := a.report(ref, result); err != nil {
		return err
	}
	a.mu.Lock()
	delete(a.held, ref)
	a.freed = append(a.freed, time.Now())
	a.mu.Unlock()
	reply, err := a.client.Finish(a.ctx, &kilnv1.FinishRequest{Attempt: ref, Result: result})
	if reply.GetLogIncomplete() {
		return errors.New("a log has not arrived")
	}
	return err
}

func (a *simulatedAgent) report(ref *kilnv1.AttemptRef, progress *kilnv1.Result) error {
	stream, err := a.client.Report(a.ctx)
	if err != nil {
		return err
	}
	for _, request := range []*kilnv1.ReportRequest{
		{Message: &kilnv1.ReportRequest_Attempt{Attempt: ref}},
		{Message: &kilnv1.ReportRequest_Log{Log: &kilnv1.LogChunk{Data: simulatedLog}}},
		{Message: &kilnv1.ReportRequest_Progress{Progress: progress}},
	} {
		_ = stream.Send(request) // Recv has the reason for a failure.
	}
	_ = stream.CloseSend()
	return readToEnd(stream.Recv)
}

func readToEnd[M any](receive func() (M, error)) error {
	for {
		if _, err := receive(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
