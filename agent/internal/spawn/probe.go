package spawn

import (
	"golang.org/x/sys/unix"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Probed is a process that can be asked whether it is still running.
type Probed struct {
	Process
	running chan struct{}
}

// NewProbed wraps a process, which must from then on be read through the wrapper.
func NewProbed(p Process) *Probed { return &Probed{p, make(chan struct{}, 1)} }

// Probe returns a channel that gets a value if the process is running. If it has ended, Recv gets its exit code instead.
func (p *Probed) Probe() <-chan struct{} {
	_ = p.Send(&kilnv1.ShellInput{Message: &kilnv1.ShellInput_Probe{Probe: true}}) // Recv reports a failure.
	return p.running
}

// Recv implements Process.
func (p *Probed) Recv() (*kilnv1.ShellOutput, error) {
	output, err := p.Process.Recv()
	if output.GetRunning() {
		p.running <- struct{}{}
	}
	return output, err
}

// answerProbe says nothing for a child that has ended, whether or not the server has collected it yet.
func answerProbe(pid int, conn *Conn) {
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); err == nil && info.Signo == 0 {
		_ = conn.Write(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Running{Running: true}}) // The caller may have gone.
	}
}
