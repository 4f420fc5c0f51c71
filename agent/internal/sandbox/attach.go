package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// Console holds the user's ends of a process's streams, which are pipes or a terminal. It serves one process.
type Console struct {
	input *os.File
	// outputs are stdout and stderr, or the terminal alone.
	outputs []*os.File
	process stdio
	// ends are the process's ends of the streams.
	ends []*os.File
	// mu keeps Close from running during a Resize, which uses the raw descriptor.
	mu sync.Mutex
}

// OpenPipes returns a console that passes bytes as they are.
func OpenPipes() (*Console, error) {
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	messages, stderr, errErr := os.Pipe()
	c := &Console{input: input, outputs: []*os.File{output, messages}, process: stdio{in: stdin, out: stdout, err: stderr}, ends: []*os.File{stdin, stdout, stderr}}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// OpenTerminal returns a console that is a pseudo-terminal.
func OpenTerminal() (*Console, error) {
	master, tty, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	return &Console{input: master, outputs: []*os.File{master}, process: stdio{in: tty, out: tty, err: tty, terminal: true}, ends: []*os.File{tty}}, nil
}

// Type writes input to the process, and blocks until it is accepted. Input is dropped once the process has closed its end.
func (c *Console) Type(input []byte) { _, _ = c.input.Write(input) }

// EndInput closes the process's input. It does nothing to a terminal, where the user types Ctrl-D.
func (c *Console) EndInput() {
	if !c.process.terminal {
		_ = c.input.Close()
	}
}

// Resize sets the terminal's size. It does nothing to pipes.
func (c *Console) Resize(columns, rows uint16) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = pty.Setsize(c.input, &pty.Winsize{Cols: columns, Rows: rows})
}

// Close closes the streams. It may be called more than once.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	closeAll(slices.Concat(c.ends, c.outputs, []*os.File{c.input}))
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Attach is Run for a process that a user talks to. Its streams are the console's, and what it prints goes to
// stdout and stderr, which may be written at the same time. When ctx ends, its processes get HUP as well.
func (s *Sandbox) Attach(ctx context.Context, p Process, console *Console, stdout, stderr io.Writer) (Exit, error) {
	runtime.LockOSThread() // As in Run.
	defer runtime.UnlockOSThread()
	child, err := s.startWith(p, console.process)
	if closeAll(console.ends); err != nil {
		return Exit{}, err
	}
	defer child.close()

	var copying sync.WaitGroup
	for i, output := range console.outputs {
		// Errors are ignored: a terminal's output always ends with one, and a writer fails only when its user has gone.
		copying.Go(func() { _, _ = io.Copy([]io.Writer{stdout, stderr}[i], output) })
	}
	stopHangingUp := context.AfterFunc(ctx, func() { s.hangUp(child) })
	exit := s.wait(ctx, child, p.Memory)
	stopHangingUp()
	copied := make(chan struct{})
	go func() {
		copying.Wait()
		close(copied)
	}()
	var abandoned <-chan time.Time
	if !s.Enabled() && !child.cmd.ProcessState.Exited() { // As in Run.
		abandoned = time.After(time.Second)
	}
	select {
	case <-copied:
	case <-abandoned:
	}
	return exit, s.checkStarted(ctx, child, exit)
}

// hangUp sends HUP, because an interactive shell ignores TERM.
func (s *Sandbox) hangUp(c *child) {
	for _, p := range s.processesOf(c) {
		_ = syscall.Kill(p.pid, syscall.SIGHUP) // It may have ended since.
	}
}
