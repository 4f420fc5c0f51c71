package multinode

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/agent/internal/spawn"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// service answers the run's other nodes.
type service struct {
	kilnv1.UnimplementedRunServiceServer
	member *Member
}

func (s service) Execute(stream kilnv1.RunService_ExecuteServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	process, err := s.member.Start(stream.Context(), s.member.Name(), first.GetCommand())
	if err != nil {
		return err
	}
	receive := func() (*kilnv1.ShellInput, error) {
		request, err := stream.Recv()
		return request.GetInput(), err
	}
	return spawn.Relay(process, receive, func(output *kilnv1.ShellOutput) error { return stream.Send(&kilnv1.ExecuteResponse{Output: output}) })
}

// remoteProcess is a process on another node.
type remoteProcess struct {
	node   string
	stream kilnv1.RunService_ExecuteClient
	cancel context.CancelFunc
}

func startRemote(ctx context.Context, conn *grpc.ClientConn, node string, command *kilnv1.ShellCommand) (spawn.Process, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := kilnv1.NewRunServiceClient(conn).Execute(ctx)
	if err != nil {
		cancel()
		return nil, lost(node, err)
	}
	_ = stream.Send(&kilnv1.ExecuteRequest{Message: &kilnv1.ExecuteRequest_Command{Command: command}}) // Recv has the reason for a failure.
	return remoteProcess{node, stream, cancel}, nil
}

func (p remoteProcess) Send(input *kilnv1.ShellInput) error {
	return p.stream.Send(&kilnv1.ExecuteRequest{Message: &kilnv1.ExecuteRequest_Input{Input: input}})
}

func (p remoteProcess) Recv() (*kilnv1.ShellOutput, error) {
	response, err := p.stream.Recv()
	if err != nil {
		return nil, lost(p.node, err)
	}
	return response.GetOutput(), nil
}

func (p remoteProcess) Close() { p.cancel() }

func lost(node string, err error) error {
	return fmt.Errorf("%w: %s is out of reach (%s)", ErrOtherNode, node, status.Convert(err).Message())
}
