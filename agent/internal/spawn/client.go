// Package spawn starts more processes in a sandbox that is already running.
//
// The agent's own program stays in the sandbox as the parent of its processes, and starts each new one there.
// So a new process has the same mounts, limits and Landlock rules as the others, and a debugger in it can attach to them.
package spawn

import (
	"context"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ErrEnded says that the sandbox has ended, and all of its processes with it.
var ErrEnded = errors.New("the sandbox has ended")

// Client is the agent's handle on one sandbox. It is safe for concurrent use.
type Client struct{ socket *net.UnixConn }

// NewClient returns a client, and the file that Serve needs inside the sandbox.
func NewClient() (*Client, *os.File, error) {
	socket, inside, err := socketPair()
	return &Client{socket}, inside, err
}

func socketPair() (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	other := os.NewFile(uintptr(fds[1]), "spawn")
	own, err := socketOf(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, other.Close())
	}
	return own, other, nil
}

// socketOf takes a descriptor over.
func socketOf(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "spawn")
	defer file.Close()
	conn, err := net.FileConn(file)
	socket, _ := conn.(*net.UnixConn)
	return socket, err
}

// Close starts no more processes. A sandbox with no command of its own ends once its last process has.
func (c *Client) Close() { _ = c.socket.Close() }

// Start starts a process. It gets HUP, and later KILL, when ctx ends or the Process is closed.
func (c *Client) Start(ctx context.Context, spec *kilnv1.ProcessSpec) (Process, error) {
	own, inside, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer inside.Close()
	p := NewConn(ctx, own)
	if _, _, err := c.socket.WriteMsgUnix([]byte{0}, unix.UnixRights(int(inside.Fd())), nil); err != nil || p.Write(spec) != nil {
		p.Close()
		return nil, ErrEnded
	}
	return p, nil
}

// Process is the caller's end of a process, which may be on another node. One goroutine may send while another receives.
type Process interface {
	Send(*kilnv1.ShellInput) error
	// Recv returns the next output. The last is the exit code.
	Recv() (*kilnv1.ShellOutput, error)
	Close()
}

// EndOfInput is the message that closes a process's stdin.
var EndOfInput = &kilnv1.ShellInput{Message: &kilnv1.ShellInput_End{End: true}}

// Wait copies a process's output until it has ended, closes it, and returns its exit code.
func Wait(p Process, stdout, stderr io.Writer) (int, error) {
	defer p.Close()
	for {
		output, err := p.Recv()
		switch message := output.GetMessage().(type) {
		case *kilnv1.ShellOutput_Stdout:
			_, err = stdout.Write(message.Stdout)
		case *kilnv1.ShellOutput_Stderr:
			_, err = stderr.Write(message.Stderr)
		case *kilnv1.ShellOutput_ExitCode:
			return int(message.ExitCode), nil
		}
		if err != nil {
			return 0, err
		}
	}
}

// Command returns the command with these arguments, and no terminal.
func Command(argv ...string) *kilnv1.ShellCommand { return &kilnv1.ShellCommand{Argv: asBytes(argv)} }

// Spec returns the spec of a command that runs in dir, with the variables in env.
func Spec(command *kilnv1.ShellCommand, env []string, dir string) *kilnv1.ProcessSpec {
	return &kilnv1.ProcessSpec{Command: command, Env: asBytes(env), Dir: []byte(dir)}
}

func asBytes(words []string) (all [][]byte) {
	for _, word := range words {
		all = append(all, []byte(word))
	}
	return all
}

func asStrings(words [][]byte) (all []string) {
	for _, word := range words {
		all = append(all, string(word))
	}
	return all
}
