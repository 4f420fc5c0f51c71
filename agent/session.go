package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/agent/internal/verdict"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// session serves one connection's control stream. The attempts that it starts run under lifetime, and so survive the connection.
func (a *agent) session(ctx, lifetime context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.coordinator.Session(ctx)
	if err != nil {
		return err
	}
	hello := a.hello()
	_ = stream.Send(&kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Hello{Hello: hello}}) // Recv has the reason for a failure.
	shells := shellsOfSession{}
	for heard := false; ; heard = true {
		response, err := stream.Recv()
		switch code := status.Code(err); {
		case errors.Is(err, io.EOF), code == codes.Aborted:
			return status.Error(codes.Unavailable, status.Convert(err).Message())
		case heard && code == codes.Unavailable:
			return interrupted{err}
		case err != nil:
			return err
		}
		switch message := response.GetMessage().(type) {
		case *kilnv1.SessionResponse_Welcome:
			a.noteLocalAddress(stream.Context())
			a.onWelcome()
			go a.sendHeartbeats(ctx, stream, message.Welcome.GetHeartbeatInterval().AsDuration(), hello.GetMachine())
		case *kilnv1.SessionResponse_Assignment:
			a.start(lifetime, message.Assignment)
		case *kilnv1.SessionResponse_Stop:
			a.stop(idOf(message.Stop.GetAttempt()), &verdict.StopError{Reason: "was " + message.Stop.GetReason()})
		case *kilnv1.SessionResponse_OpenShell:
			shells[message.OpenShell.GetId()] = a.startShell(ctx, message.OpenShell.GetId())
		case *kilnv1.SessionResponse_CloseShell:
			shells.close(message.CloseShell.GetId())
		}
	}
}

func (a *agent) hello() *kilnv1.Hello {
	hello := &kilnv1.Hello{Protocol: kilnv1.Protocol, Instance: a.instance, Machine: a.nodeStatus.currentMachine(), Workspaces: a.workspaces.Keys()}
	hello.Fitness = &kilnv1.Fitness{Obstacle: a.nodeStatus.whyUnfit()}
	a.mu.Lock()
	defer a.mu.Unlock()
	for id := range a.attempts {
		hello.Attempts = append(hello.Attempts, id.ref())
	}
	return hello
}

func (a *agent) onWelcome() {
	machine := a.nodeStatus.currentMachine()
	a.log.Info("connected", zap.String("arch", machine.GetArch()), zap.Int32("slots", machine.GetSlots()), zap.Int("sdks", len(machine.GetSdks())))
	if a.config.Connected != nil {
		a.config.Connected()
	}
}

// sendHeartbeats sends heartbeats, and the node's status whenever that changes.
func (a *agent) sendHeartbeats(ctx context.Context, stream kilnv1.AgentService_SessionClient, interval time.Duration, told *kilnv1.Machine) {
	report, changed := a.nodeStatus.take(told)
	request := &kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Fitness{Fitness: report}}
	for ticks := time.Tick(interval); stream.Send(request) == nil; {
		select {
		case <-ticks:
			request = &kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Heartbeat{Heartbeat: &kilnv1.Heartbeat{}}}
		case <-changed:
			told = cmp.Or(report.GetMachine(), told)
			report, changed = a.nodeStatus.take(told)
			request = &kilnv1.SessionRequest{Message: &kilnv1.SessionRequest_Fitness{Fitness: report}}
		case <-ctx.Done():
			return
		}
	}
}
