package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"

	"github.com/prometheus/procfs"
)

// witness knows of jobs what the farm cannot be asked: how often a step really ran, and which of its processes live.
type witness struct {
	listener net.Listener
	// mark is in the environment of a job's processes, and in the arguments of its sandbox.
	mark string
}

func newWitness(ctx context.Context) (*witness, error) {
	listener, err := listen(ctx)
	return &witness{listener: listener, mark: "mark" + rand.Text()}, err
}

// signIn is a command of bash, which returns once the run is counted. A sandboxed step can write no file that outlasts it.
func (w *witness) signIn(job jobID) string {
	address := strings.Replace(w.listener.Addr().String(), ":", "/", 1)
	return fmt.Sprintf("{ echo %s %s >&3; read -u 3; } 3<>/dev/tcp/%s; : %s", job.script, job.name, address, w.mark)
}

func (w *witness) countRuns(h *history) {
	acceptAll(w.listener, func(conn net.Conn) {
		defer conn.Close()
		var job jobID
		if _, err := fmt.Fscanln(conn, &job.script, &job.name); err == nil { // Else it was killed first.
			h.record(func() { h.runs[job]++ })
			_, _ = fmt.Fprintln(conn)
		}
	})
}

// processes returns the command lines of the jobs' processes, by pid.
func (w *witness) processes() map[int]string {
	found := map[int]string{}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		arguments, _ := process.CmdLine() // It may have ended since.
		environment, _ := process.Environ()
		if strings.Contains(fmt.Sprint(arguments, environment), w.mark) {
			found[process.PID] = strings.Join(arguments, " ")
		}
	}
	return found
}
