package spawn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// console holds the streams of one process, which are pipes or a terminal.
type console struct {
	input *os.File
	// outputs are stdout and stderr, or the terminal alone.
	outputs []*os.File
	// ends are the process's stdin, stdout and stderr.
	ends       []*os.File
	isTerminal bool
}

func openConsole(terminal *kilnv1.Terminal) (*console, error) {
	if terminal != nil {
		return openTerminal(terminal.GetSize())
	}
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	messages, stderr, errErr := os.Pipe()
	err := errors.Join(inErr, outErr, errErr)
	if err != nil {
		closeAll([]*os.File{stdin, input, output, stdout, messages, stderr})
	}
	return &console{input: input, outputs: []*os.File{output, messages}, ends: []*os.File{stdin, stdout, stderr}}, err
}

func openTerminal(size *kilnv1.TerminalSize) (*console, error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err = errors.Join(err, unix.SetNonblock(fd, true)); err != nil { // Only then does a read have a deadline.
		return nil, errors.Join(err, tty.Close())
	}
	master := os.NewFile(uintptr(fd), "terminal")
	c := &console{input: master, outputs: []*os.File{master}, ends: []*os.File{tty, tty, tty}, isTerminal: true}
	c.resize(size)
	return c, nil
}

func (c *console) descriptors() (fds []uintptr) {
	for _, end := range c.ends {
		fds = append(fds, end.Fd())
	}
	return fds
}

// passInput returns when the connection has ended. Input is dropped once the process has closed its end.
func (c *console) passInput(conn *Conn, pid int) {
	for input := new(kilnv1.ShellInput); conn.Read(input) == nil; {
		switch message := input.GetMessage().(type) {
		case *kilnv1.ShellInput_Data:
			_, _ = c.input.Write(message.Data)
		case *kilnv1.ShellInput_End:
			c.endInput()
		case *kilnv1.ShellInput_Resize:
			c.resize(message.Resize)
		case *kilnv1.ShellInput_Probe:
			answerProbe(pid, conn)
		}
	}
}

// endInput does nothing to a terminal, where the user types Ctrl-D.
func (c *console) endInput() {
	if !c.isTerminal {
		_ = c.input.Close()
	}
}

// resize does nothing to pipes.
func (c *console) resize(size *kilnv1.TerminalSize) {
	window := &unix.Winsize{Col: uint16(min(size.GetColumns(), math.MaxUint16)), Row: uint16(min(size.GetRows(), math.MaxUint16))}
	withDescriptor(c.input, func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, window) })
}

// withDescriptor does nothing for a file that is closed. Unlike Fd, it does not make the file block.
func withDescriptor(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// passOutput sends one of the outputs. It returns once the process has exited and all that it wrote is sent,
// even if a process in the background still has the stream.
func (c *console) passOutput(exited context.Context, index int, conn *Conn) {
	output, buffer := c.outputs[index], make([]byte, 32<<10)
	send := func(data []byte) {
		message := &kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Stdout{Stdout: data}}
		if index > 0 {
			message.Message = &kilnv1.ShellOutput_Stderr{Stderr: data}
		}
		_ = conn.Write(message) // If the caller has gone, the process is about to be ended.
	}
	context.AfterFunc(exited, func() { _ = output.SetReadDeadline(time.Now()) })
	n, err := output.Read(buffer)
	for ; err == nil; n, err = output.Read(buffer) {
		send(buffer[:n])
	}
	const largestPipe = 1 << 20
	for left := largestPipe; left > 0; left -= n {
		if withDescriptor(output, func(fd int) { n, _ = unix.Read(fd, buffer) }); n <= 0 {
			break
		}
		send(buffer[:n])
	}
	go func() { // What is left in the background must not die of SIGPIPE.
		<-exited.Done()
		_ = output.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, output)
		_ = output.Close()
	}()
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
