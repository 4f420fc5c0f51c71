package spawn

import (
	"context"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// hangUpGrace is how long a process whose caller has gone has between HUP and KILL.
const hangUpGrace = time.Second

// serveProcess runs the process that the socket at fd asks for.
func (s *Server) serveProcess(fd int) {
	socket, err := socketOf(fd)
	if err != nil {
		return
	}
	conn, spec := NewConn(context.Background(), socket), &kilnv1.ProcessSpec{}
	defer conn.Close()
	if conn.Read(spec) != nil {
		return
	}
	code, err := s.run(spec, conn, socket)
	if err != nil {
		code = CannotStart
		_ = conn.Write(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Stderr{Stderr: fmt.Appendln(nil, "kiln: cannot start the command:", err)}})
	}
	_ = conn.Write(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_ExitCode{ExitCode: int32(code)}}) // The caller may have gone.
}

func (s *Server) run(spec *kilnv1.ProcessSpec, conn *Conn, socket *net.UnixConn) (int, error) {
	console, err := openConsole(spec.GetCommand().GetTerminal())
	if err != nil {
		return 0, err
	}
	started := make(chan child)
	s.requests <- startRequest{ByShell(asStrings(spec.GetCommand().GetArgv())), &syscall.ProcAttr{Dir: string(spec.GetDir()), Env: asStrings(spec.GetEnv()),
		Files: console.descriptors(), Sys: &syscall.SysProcAttr{Setsid: true, Setctty: console.isTerminal}}, started}
	c := <-started
	if closeAll(console.ends); c.err != nil {
		closeAll(append(console.outputs, console.input))
		return 0, c.err
	}
	go console.passInput(conn, c.pid)
	exited, hasExited := context.WithCancel(context.Background())
	var copying sync.WaitGroup
	for i := range console.outputs {
		copying.Go(func() { console.passOutput(exited, i, conn) })
	}
	code := awaitExit(c, hangUpOf(socket))
	hasExited()
	copying.Wait()
	console.endInput()
	return code, nil
}

// awaitExit ends the child's process group if the caller goes away first.
func awaitExit(c child, callerGone <-chan struct{}) int {
	for kill := (<-chan time.Time)(nil); ; {
		select {
		case code := <-c.exitCode:
			return code
		case <-callerGone:
			_ = syscall.Kill(-c.pid, syscall.SIGHUP)
			callerGone, kill = nil, time.After(hangUpGrace)
		case <-kill:
			_ = syscall.Kill(-c.pid, syscall.SIGKILL)
		}
	}
}

// hangUpOf returns a channel that is closed when either end of a socket is. It does not read, since input may be waiting for the process.
func hangUpOf(socket *net.UnixConn) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		raw, err := socket.SyscallConn()
		for isOpen := err == nil; isOpen; {
			const pause = 100 // In milliseconds. Closing this end waits for the poll.
			fds := []unix.PollFd{{Events: unix.POLLRDHUP}}
			err := raw.Control(func(fd uintptr) {
				fds[0].Fd = int32(fd)
				_, _ = unix.Poll(fds, pause)
			})
			isOpen = err == nil && fds[0].Revents == 0
		}
	}()
	return closed
}
