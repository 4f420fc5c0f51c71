package transport

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// sshConn is a connection through `ssh -W`. Running the system's ssh brings the user's
// keys, agent, config and second factor along.
type sshConn struct {
	net.Conn
	ssh    *exec.Cmd
	exited chan struct{}
	stderr bytes.Buffer // readable once exited is closed
}

func dialSSH(jumpHost, address string) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	// ssh inherits an ignored SIGINT, so that the connection survives Ctrl-C and can still carry the request to cancel.
	//nolint:noctx // The process lives as long as the connection, not as the dial.
	ssh := exec.Command("sh", "-c", `trap '' INT; exec ssh -W "$1" -- "$2"`, "sh", address, jumpHost)
	c := &sshConn{Conn: conn, ssh: ssh, exited: make(chan struct{})}
	ssh.Stdin, ssh.Stdout, ssh.Stderr = theirs, theirs, &c.stderr
	ssh.WaitDelay = time.Second // A ControlPersist master keeps stderr open.
	if err := ssh.Start(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go func() {
		_ = ssh.Wait() // Read reports the failure.
		close(c.exited)
	}()
	return c, nil
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "ssh"), os.NewFile(uintptr(fds[1]), "ssh"), nil
}

func (c *sshConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c *sshConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

// explain replaces a bare end of file with the error that ssh printed before it exited.
func (c *sshConn) explain(err error) error {
	if err == nil || errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	select {
	case <-c.exited:
		if stderr := strings.Join(strings.Fields(c.stderr.String()), " "); stderr != "" && !c.ssh.ProcessState.Success() {
			return fmt.Errorf("the jump host: %s", stderr)
		}
	case <-time.After(2 * time.Second):
	}
	return err
}

func (c *sshConn) Close() error {
	_ = c.ssh.Process.Signal(syscall.SIGTERM) // It may be gone already.
	return c.Conn.Close()
}
