package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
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
		taskLimit, _ := strconv.Atoi(os.Args[1]) // The agent has written it.
		os.Exit(reap(taskLimit, os.Args[2:]))
	}
}

func reap(taskLimit int, argv []string) int {
	syscall.CloseOnExec(lifelineFD)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	err := errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), limitTasks(taskLimit))
	var step int
	if err == nil { // A group of its own keeps the step's `kill 0` from the reaper. Only a shell has a terminal.
		terminal := term.IsTerminal(0)
		group := &syscall.SysProcAttr{Setpgid: !terminal, Setsid: terminal, Setctty: terminal}
		step, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: group})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kiln: cannot start the step:", err)
		return CannotStart
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		killDescendants()
	}()
	var code int
	for ended := false; ; {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err == syscall.ECHILD:
			return code
		case pid == step:
			code, ended = ExitCode(status), true
		}
		// A child may have forked since the last scan. When it exits, this loop runs again.
		if ended && hasChildren() {
			killDescendants()
		}
	}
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

// ExitCode returns the code that a shell would give.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
