package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		arguments, _ := os.ReadFile(dir + "/cmdline") // It may have ended since.
		environment, _ := os.ReadFile(dir + "/environ")
		if mark := []byte(w.mark); bytes.Contains(arguments, mark) || bytes.Contains(environment, mark) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			found[pid] = strings.ReplaceAll(string(arguments), "\x00", " ")
		}
	}
	return found
}
