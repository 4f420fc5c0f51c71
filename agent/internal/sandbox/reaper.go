package sandbox

import (
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Without bubblewrap, this program runs again between the agent and a step. It adopts every
// process that the step orphans, setsid or not, and kills them all when the step or the agent ends.
const (
	reaperName = "kiln-reaper"
	// lifelineFD is a pipe that only the agent holds open.
	lifelineFD = 3
)

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) > 2 && os.Args[0] == reaperName {
		taskLimit, _ := strconv.Atoi(os.Args[1]) // The agent has written them.
		files, _ := strconv.Atoi(os.Args[2])
		exitWith(reap(taskLimit, files, os.Args[3:]))
	}
}

func reap(taskLimit, files int, argv []string) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(spawnFD)
	if err := limitTasks(taskLimit); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		for range time.Tick(10 * time.Millisecond) { // A process may start or fork meanwhile.
			killDescendants()
		}
	}()
	// A group of its own keeps the step's `kill 0` from the reaper.
	code, err := serve(argv, &syscall.ProcAttr{Env: os.Environ(), Sys: &syscall.SysProcAttr{Setpgid: true}}, files)
	for hasChildren() { // A child may have forked since the last scan.
		killDescendants()
		_, _ = syscall.Wait4(-1, nil, 0, nil)
	}
	return code, err
}

func hasChildren() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func killDescendants() {
	table := readProcessTable()
	for _, p := range table.below(os.Getpid()) {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // It may have ended since.
	}
}
