package multinode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/spawn"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// kiln-rsh is the agent's own program, started inside a run's sandbox. It asks its agent to start a command on one of the run's nodes.
const (
	rshName = "kiln-rsh"
	// rshFailed is ssh's exit code for a failure of its own.
	rshFailed     = 255
	withEnvOption = "--with-env"
)

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) < 2 || os.Args[0] != ownProgram || os.Args[1] != rshName {
		return
	}
	code, err := rsh(os.Args[2:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", rshName, err)
		code = rshFailed
	}
	syscall.Exit(code)
}

// rshCall is what kiln-rsh's arguments ask for.
type rshCall struct {
	node, line       string
	noInput, withEnv bool
}

// parseRsh reads arguments as ssh does. It skips the options, which may also follow the node.
func parseRsh(args []string) (call rshCall, _ error) {
	const takeValue = "BbcDEeFIiJLlmOopQRSWw"
	for ; len(args) > 0 && (call.node == "" || strings.HasPrefix(args[0], "-")); args = args[1:] {
		letters, isOption := strings.CutPrefix(args[0], "-")
		if !isOption {
			call.node = args[0]
			continue
		} else if args[0] == withEnvOption {
			call.withEnv = true
			continue
		}
		valueAt := strings.IndexAny(letters, takeValue)
		if valueAt >= 0 && valueAt == len(letters)-1 && len(args) > 1 {
			args = args[1:]
		} else if valueAt < 0 {
			valueAt = len(letters)
		}
		call.noInput = call.noInput || strings.Contains(letters[:valueAt], "n")
	}
	if call.line = strings.Join(args, " "); call.line == "" {
		return call, errors.New("give a node and a command, as in: kiln-rsh $KILN_ADDRESSES_DPU uname -m")
	}
	return call, nil
}

func rsh(args []string) (int, error) {
	call, err := parseRsh(args)
	if err != nil {
		return 0, err
	}
	socket, err := new(net.Dialer).DialContext(context.Background(), "unix", socketPath)
	if err != nil {
		return 0, fmt.Errorf("the run has ended: %w", err)
	}
	conn := spawn.NewConn(context.Background(), socket)
	request := &kilnv1.RemoteCommand{Node: call.node, Command: spawn.Command("/bin/sh", "-c", call.line)}
	if call.withEnv {
		request.Env = spawn.Spec(nil, os.Environ(), "").GetEnv()
	}
	if err := conn.Write(request); err != nil {
		return 0, err
	}
	go func() {
		for buffer, err := make([]byte, 32<<10), error(nil); err == nil && !call.noInput; {
			var n int
			n, err = os.Stdin.Read(buffer)
			err = errors.Join(err, conn.Send(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_Data{Data: buffer[:n]}}))
		}
		_ = conn.Send(spawn.EndOfInput) // The command may have ended.
	}()
	return spawn.Wait(conn, os.Stdout, os.Stderr)
}

// serveRsh answers each kiln-rsh of this node, until the member is closed. env has the variables that the run begins with here.
func (m *Member) serveRsh(listener net.Listener, env []string) {
	context.AfterFunc(m.lifetime, func() { _ = listener.Close() })
	for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
		go func() {
			conn := spawn.NewConn(m.lifetime, socket)
			defer conn.Close()
			if err := m.relayRsh(conn, env); err != nil {
				_ = conn.Write(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Stderr{Stderr: fmt.Appendf(nil, "%s: %v\n", rshName, err)}})
				_ = conn.Write(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_ExitCode{ExitCode: rshFailed}})
			}
		}()
	}
}

func (m *Member) relayRsh(conn *spawn.Conn, env []string) error {
	request := &kilnv1.RemoteCommand{}
	if err := conn.Read(request); err != nil {
		return err
	}
	node := request.GetNode()
	if _, host, hasUser := strings.Cut(node, "@"); hasUser && m.find(node) < 0 {
		node = host
	}
	process, err := m.Start(m.lifetime, node, withChangedVariables(request, env))
	if err != nil {
		return err
	}
	receive := func() (*kilnv1.ShellInput, error) {
		input := &kilnv1.ShellInput{}
		return input, conn.Read(input)
	}
	return spawn.Relay(process, receive, func(output *kilnv1.ShellOutput) error { return conn.Write(output) })
}

func withChangedVariables(request *kilnv1.RemoteCommand, original []string) *kilnv1.ShellCommand {
	if len(request.GetEnv()) == 0 {
		return request.GetCommand()
	}
	variables := jobenv.ParseVariables(string(bytes.Join(request.GetEnv(), []byte{0}))).List()
	changed := slices.DeleteFunc(variables, func(variable string) bool { return slices.Contains(original, variable) })
	command := spawn.Command(append([]string{"/usr/bin/env", "--"}, changed...)...)
	command.Argv = append(command.Argv, request.GetCommand().GetArgv()...)
	return command
}
