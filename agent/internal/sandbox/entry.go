package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/spawn"
)

// The agent's own program is the first to run inside the sandbox. It sets the limits that bwrap cannot, and then starts the step.
const (
	entryName = "kiln-entry"
	// entryFD is the open file of the agent's program, whose path may not be visible in the sandbox.
	entryFD = 6
	// spawnFD leads to the agent's spawn.Client.
	spawnFD = 7
	// variablePrefix keeps the job's variables, such as GODEBUG and LD_PRELOAD, from acting on the program.
	variablePrefix = "KILN_STEP_"
)

// entryLimits are the limits that the agent's program sets inside the sandbox.
type entryLimits struct {
	// Tasks is RLIMIT_NPROC, or 0 to leave that alone.
	Tasks     int
	Landlock  landlockRules
	FakesRoot bool
	// Stays has the program remain as the step's parent, so that it can start more processes. Otherwise it becomes the step.
	Stays bool
	// Files counts the descriptors, from FirstFile on, that are for the step alone.
	Files int
}

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) > 2 && strings.HasPrefix(os.Args[0], "/proc/self/fd/") && os.Args[1] == entryName {
		exitWith(enter(os.Args[2], os.Args[3:]))
	}
}

// exitWith ends one of kiln's own processes around a step. With the race detector, os.Exit would first wait a second.
func exitWith(code int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "kiln: cannot start the step:", err)
		code = spawn.CannotStart
	}
	syscall.Exit(code)
}

// entryCommand returns the command that runs argv under limits.
func entryCommand(p Process, limits entryLimits, argv []string) []string {
	encoded, _ := json.Marshal(limits) // It has only numbers and strings.
	return slices.Concat(p.OwnProgram(fmt.Sprint("/proc/self/fd/", entryFD)), []string{entryName, string(encoded)}, argv)
}

// enter returns the step's exit code, unless it has become the step.
func enter(encodedLimits string, argv []string) (int, error) {
	runtime.LockOSThread() // Landlock restricts the thread that asks for it.
	syscall.CloseOnExec(entryFD)
	syscall.CloseOnExec(spawnFD)
	var limits entryLimits
	if err := json.Unmarshal([]byte(encodedLimits), &limits); err != nil {
		return 0, err
	} else if err := limits.Landlock.enforce(); err != nil {
		return 0, fmt.Errorf("setting up Landlock: %w", err)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0) // A node that is out of memory should lose a job, and not its agent.
	var env []string
	for _, variable := range os.Environ() {
		if own, isJobs := strings.CutPrefix(variable, variablePrefix); isJobs {
			env = append(env, own)
		}
	}
	if err := limits.setUpProcess(); err != nil {
		return 0, err
	} else if !limits.Stays {
		return 0, syscall.Exec(argv[0], argv, env)
	}
	return serve(argv, &syscall.ProcAttr{Env: env}, limits.Files)
}

// serve runs the step, if there is one, and the processes that the agent adds. It returns the step's exit code.
func serve(argv []string, attributes *syscall.ProcAttr, files int) (int, error) {
	var exitCode <-chan int
	server, err := spawn.NewServer()
	if err == nil && len(argv) > 0 {
		attributes.Files = []uintptr{0, 1, 2}
		exitCode, err = server.Start(argv, attributes)
	}
	if err != nil {
		return 0, err
	}
	for fd := range files {
		_ = syscall.Close(FirstFile + fd)
	}
	return server.Serve(spawnFD, exitCode), nil
}

func (l entryLimits) setUpProcess() error {
	if l.FakesRoot {
		if err := fakeRoot(); err != nil {
			return fmt.Errorf("faking root: %w", err)
		}
	}
	return limitTasks(l.Tasks)
}

// limitTasks lowers the hard limit too, so that a job cannot raise it again.
func limitTasks(most int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil || most == 0 {
		return err
	}
	limit.Max = min(limit.Max, uint64(most))
	limit.Cur = limit.Max
	return unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
}
