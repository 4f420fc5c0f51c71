package spawn

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Server is the parent of all processes in a sandbox, and adopts those that are orphaned.
// Landlock and seccomp restrict only the thread that asks for them, so one thread must call all of its methods.
type Server struct {
	childEnded chan os.Signal
	requests   chan startRequest
	// exitCodes has, for each running child, where to send its exit code.
	exitCodes map[int]chan<- int
}

// startRequest asks the server's thread to start a process. It gets one answer on started.
type startRequest struct {
	argv       []string
	attributes *syscall.ProcAttr
	started    chan<- child
}

type child struct {
	pid      int
	exitCode <-chan int
	err      error
}

// NewServer makes the calling process a server, which outlives the signals that are meant for its children.
func NewServer() (*Server, error) {
	runtime.LockOSThread()
	s := &Server{childEnded: make(chan os.Signal, 1), requests: make(chan startRequest), exitCodes: map[int]chan<- int{}}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	signal.Notify(s.childEnded, syscall.SIGCHLD)
	// Its other threads are not restricted, so a job must not be able to write to its memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // qemu-user refuses it. Orphans then go to the sandbox's first process.
	return s, nil
}

// Start starts the sandbox's own command, and returns a channel for Serve. argv must begin with a path.
func (s *Server) Start(argv []string, attributes *syscall.ProcAttr) (<-chan int, error) {
	c := s.start(argv, attributes)
	return c.exitCode, c.err
}

func (s *Server) start(argv []string, attributes *syscall.ProcAttr) child {
	pid, err := syscall.ForkExec(argv[0], argv, attributes)
	exitCode := make(chan int, 1)
	if err == nil {
		s.exitCodes[pid] = exitCode
	}
	return child{pid, exitCode, err}
}

// Serve starts what the Client at the descriptor asks for, until the sandbox's own command has ended. It returns that command's exit code.
// If exitCode is nil there is no such command, and Serve returns once the client is closed and no process is left.
func (s *Server) Serve(clientFD int, exitCode <-chan int) int {
	clientDone := make(chan struct{})
	go func() {
		defer close(clientDone)
		s.accept(clientFD)
	}()
	for isOpen := true; s.collect() || isOpen || exitCode != nil; {
		select {
		case code := <-exitCode:
			return code
		case request := <-s.requests:
			request.started <- s.start(request.argv, request.attributes)
		case <-clientDone:
			isOpen, clientDone = false, nil
		case <-s.childEnded:
		}
	}
	return 0
}

// collect hands out the exit codes of the children that have ended. It reports whether any child is left.
func (s *Server) collect() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return err != syscall.ECHILD
		} else if exitCode := s.exitCodes[pid]; exitCode != nil {
			exitCode <- ExitCode(status)
			delete(s.exitCodes, pid)
		}
	}
}

// accept gets a socket from the client for each process. It returns when the client is closed, and all output is sent.
func (s *Server) accept(clientFD int) {
	var serving sync.WaitGroup
	defer serving.Wait()
	client, err := socketOf(clientFD)
	for control := make([]byte, unix.CmsgSpace(4)); err == nil; {
		var n, size int
		if n, size, _, _, err = client.ReadMsgUnix(make([]byte, 1), control); n == 0 {
			return
		}
		messages, _ := unix.ParseSocketControlMessage(control[:size]) // With none, the client sees its socket closed.
		for _, message := range messages {
			fds, _ := unix.ParseUnixRights(&message)
			for _, fd := range fds {
				serving.Go(func() { s.serveProcess(fd) })
			}
		}
	}
}

// ExitCode returns the code that a shell would give.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// CannotStart is the exit code of kiln's own processes around a command, if they fail.
const CannotStart = 126

// ByShell returns a command that looks its program up on its own PATH, and reports a missing one as a shell does.
func ByShell(argv []string) []string {
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, argv...)
}
