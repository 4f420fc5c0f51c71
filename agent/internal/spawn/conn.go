package spawn

import (
	"bufio"
	"context"
	"net"
	"sync"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Conn carries the messages of one process over a socket. Several goroutines may write at once.
type Conn struct {
	socket  net.Conn
	reader  *bufio.Reader
	writing sync.Mutex
	// keepOpen keeps the context from closing the socket.
	keepOpen func() bool
}

// NewConn returns a Conn that is closed when ctx ends, at the latest.
func NewConn(ctx context.Context, socket net.Conn) *Conn {
	return &Conn{socket: socket, reader: bufio.NewReader(socket), keepOpen: context.AfterFunc(ctx, func() { _ = socket.Close() })}
}

// Write sends a message of any kind.
func (c *Conn) Write(message proto.Message) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := protodelim.MarshalTo(c.socket, message)
	return err
}

// Read fills a message of the kind that is due.
func (c *Conn) Read(message proto.Message) error { return protodelim.UnmarshalFrom(c.reader, message) }

// Send implements Process.
func (c *Conn) Send(input *kilnv1.ShellInput) error { return c.Write(input) }

// Recv implements Process.
func (c *Conn) Recv() (*kilnv1.ShellOutput, error) {
	output := &kilnv1.ShellOutput{}
	if c.Read(output) != nil {
		return nil, ErrEnded
	}
	return output, nil
}

// Close implements Process.
func (c *Conn) Close() {
	c.keepOpen()
	_ = c.socket.Close()
}

// Relay passes a caller's input to a process, and the process's output back, until the process has ended or the caller has gone.
// It closes the process. The caller's receive may still be running when Relay returns.
func Relay(p Process, receive func() (*kilnv1.ShellInput, error), send func(*kilnv1.ShellOutput) error) error {
	defer p.Close()
	go func() {
		defer p.Close()
		for input, err := receive(); err == nil; input, err = receive() {
			_ = p.Send(input) // The process may have ended, and its output is still to be read.
		}
	}()
	for {
		output, err := p.Recv()
		if err == nil {
			err = send(output)
		}
		if _, hasExited := output.GetMessage().(*kilnv1.ShellOutput_ExitCode); hasExited || err != nil {
			return err
		}
	}
}
