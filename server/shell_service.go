package server

import (
	"context"
	"errors"
	"io"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/shells"
)

// shellService passes messages between a user's call and an agent's. It holds one at a time, so each side sets the other's pace.
type shellService struct {
	kilnv1.UnimplementedShellServiceServer
	shells *shells.Shells
}

func (s shellService) Shell(stream kilnv1.ShellService_ShellServer) error {
	first, err := stream.Recv()
	if err != nil {
		return ignoreEOF(err)
	}
	shell, err := s.shells.Open(stream.Context(), callerWithAddress(stream.Context()), first.GetOpen())
	if err != nil {
		return err
	}
	defer shell.End(context.Canceled)
	go relayInput(stream, shell)
	if shell.Notice != "" { // The next Send has any error.
		_ = stream.Send(&kilnv1.ShellResponse{Output: &kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Notice{Notice: shell.Notice}}})
	}
	for {
		output, err := shell.Output.Take()
		if err == nil {
			err = stream.Send(&kilnv1.ShellResponse{Output: output})
		}
		if _, exited := output.GetMessage().(*kilnv1.ShellOutput_ExitCode); exited || err != nil {
			return err
		}
	}
}

// relayInput ends with the call, which fails its Recv.
func relayInput(stream kilnv1.ShellService_ShellServer, shell *shells.Shell) {
	for {
		switch request, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			shell.Input.Put(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_End{End: true}})
			return
		case err != nil:
			shell.End(err)
			return
		default:
			shell.Input.Put(request.GetInput())
		}
	}
}

func (s shellService) ServeShell(stream kilnv1.ShellService_ServeShellServer) error {
	first, err := stream.Recv()
	if err != nil {
		return ignoreEOF(err)
	}
	shell, err := s.shells.Accept(callerOf(stream.Context()), first.GetId())
	if err != nil {
		return err
	}
	go relayOutput(stream, shell)
	for err = stream.Send(&kilnv1.ServeShellResponse{Message: &kilnv1.ServeShellResponse_Spec{Spec: shell.Spec}}); err == nil; {
		input, ended := shell.Input.Take()
		if ended != nil {
			return nil //nolint:nilerr // Why it ended is for the user.
		}
		err = stream.Send(&kilnv1.ServeShellResponse{Message: &kilnv1.ServeShellResponse_Input{Input: input}})
	}
	return err
}

// relayOutput ends with the call, which fails its Recv.
func relayOutput(stream kilnv1.ShellService_ServeShellServer, shell *shells.Shell) {
	for {
		switch request, err := stream.Recv(); {
		case err != nil:
			shell.End(shell.Lost())
			return
		case request.GetFailure() != "":
			shell.End(refusal.New(refusal.Unfit, "%s", request.GetFailure()))
			return
		default:
			shell.Output.Put(request.GetOutput())
		}
	}
}
