package agent

import (
	"bytes"
	"io"
	"sync"

	"github.com/kiln/kiln/agent/internal/spawn"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// shellStream carries a shell's output to its user. Several goroutines may send at once.
type shellStream struct {
	sending sync.Mutex
	stream  kilnv1.ShellService_ServeShellClient
}

// send ignores errors. Recv fails too, and its caller ends the shell.
func (s *shellStream) send(request *kilnv1.ServeShellRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(request)
}

func (s *shellStream) report(output *kilnv1.ShellOutput) {
	s.send(&kilnv1.ServeShellRequest{Message: &kilnv1.ServeShellRequest_Output{Output: output}})
}

func (s *shellStream) notify(line string) {
	s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Notice{Notice: line}})
}

// chunkWriter is an io.Writer that passes its function a copy of each write.
type chunkWriter func([]byte)

func (w chunkWriter) Write(p []byte) (int, error) {
	w(bytes.Clone(p))
	return len(p), nil
}

func (s *shellStream) stdout() io.Writer {
	return chunkWriter(func(p []byte) { s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Stdout{Stdout: p}}) })
}

func (s *shellStream) stderr() io.Writer {
	return chunkWriter(func(p []byte) { s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Stderr{Stderr: p}}) })
}

// passInput returns when the stream has ended.
func (s *shellStream) passInput(process spawn.Process) {
	for response, err := s.stream.Recv(); err == nil; response, err = s.stream.Recv() {
		_ = process.Send(response.GetInput()) // The process may have ended.
	}
}
