package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/exit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// remoteShell is the user's side of a shell.
type remoteShell struct {
	*app.App
	stream  kilnv1.ShellService_ShellClient
	sending sync.Mutex
	// onTerminal is true if the shell has a terminal, and the user types at one.
	onTerminal bool
}

func runShell(ctx context.Context, a *app.App, target *kilnv1.ShellTarget, o shellOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.Farm.Shell(ctx)
	if err != nil {
		return err
	}
	typed := term.IsTerminal(int(a.In.Fd()))
	target.Command, target.Guests = &kilnv1.ShellCommand{}, o.guests
	for _, word := range o.argv {
		target.Command.Argv = append(target.Command.Argv, []byte(word))
	}
	s := &remoteShell{App: a, stream: stream}
	if o.tty || len(o.argv) == 0 && typed && a.Out.IsTerminal {
		target.Command.Terminal = &kilnv1.Terminal{Type: strings.ToValidUTF8(os.Getenv("TERM"), ""), Size: s.size()}
		s.onTerminal = typed
	}
	_ = stream.Send(&kilnv1.ShellRequest{Message: &kilnv1.ShellRequest_Open{Open: target}}) // Recv has the reason for a failure.
	if err := s.awaitStart(); err != nil {
		return err
	}
	if s.onTerminal { // Not before, so that Ctrl-C ends the wait.
		before, err := term.MakeRaw(int(a.In.Fd()))
		if err != nil {
			return fmt.Errorf("setting the terminal up: %w", err)
		}
		defer term.Restore(int(a.In.Fd()), before) //nolint:errcheck // Then the terminal is gone.
		go s.passResizes(ctx)
	}
	go s.passInput()
	return s.passOutput()
}

func (s *remoteShell) awaitStart() error {
	for {
		response, err := s.stream.Recv()
		if err != nil || response.GetOutput().GetStarted() {
			return err
		}
		s.Status.Linef("%s", response.GetOutput().GetNotice())
	}
}

// passOutput copies the shell's output. It returns a non-zero exit code as an error.
func (s *remoteShell) passOutput() error {
	for {
		response, err := s.stream.Recv()
		switch output := response.GetOutput().GetMessage().(type) {
		case *kilnv1.ShellOutput_Stdout:
			_, err = s.Out.Write(output.Stdout)
		case *kilnv1.ShellOutput_Stderr:
			_, err = s.Status.Write(output.Stderr)
		case *kilnv1.ShellOutput_ExitCode:
			if output.ExitCode == 0 {
				return nil
			}
			return exit.Code(output.ExitCode)
		}
		if err != nil {
			if s.onTerminal { // The cursor is likely behind a prompt.
				fmt.Fprint(s.Out, "\r\n")
			}
			return err
		}
	}
}

// passInput sends stdin to the shell. Its read may block until the process ends.
func (s *remoteShell) passInput() {
	for {
		data := make([]byte, 32<<10)
		n, err := s.In.Read(data)
		if n > 0 {
			err = errors.Join(err, s.send(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_Data{Data: data[:n]}}))
		}
		if err != nil {
			_ = s.send(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_End{End: true}})
			return
		}
	}
}

func (s *remoteShell) passResizes(ctx context.Context) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	// The size is sent once at the start, in case it changed while the shell was starting.
	for s.send(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_Resize{Resize: s.size()}}) == nil {
		select {
		case <-resized:
		case <-ctx.Done():
			return
		}
	}
}

func (s *remoteShell) size() *kilnv1.TerminalSize {
	columns, rows := s.Out.Size()
	return &kilnv1.TerminalSize{Columns: uint32(columns), Rows: uint32(rows)}
}

func (s *remoteShell) send(input *kilnv1.ShellInput) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.stream.Send(&kilnv1.ShellRequest{Message: &kilnv1.ShellRequest_Input{Input: input}})
}
