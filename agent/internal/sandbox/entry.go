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
)

// The agent's own program is the first to run inside the sandbox. It sets the limits that bwrap cannot, and then becomes the step.
const (
	entryName = "kiln-entry"
	// entryFD is the open file of the agent's program, whose path may not be visible in the sandbox.
	entryFD = 6
	// variablePrefix keeps the job's variables, such as GODEBUG and LD_PRELOAD, from acting on the program.
	variablePrefix = "KILN_STEP_"
)

// CannotStart is the exit code of kiln's own processes around a step, if they fail.
const CannotStart = 126

// entryLimits are the limits that the agent's program sets inside the sandbox.
type entryLimits struct {
	// Tasks is RLIMIT_NPROC, or 0 to leave that alone.
	Tasks    int
	Landlock landlockRules
	// TakesTerminal starts a session inside the sandbox. In bwrap's session, Ctrl-C would end bwrap too.
	TakesTerminal bool
	FakesRoot     bool
}

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) > 3 && strings.HasPrefix(os.Args[0], "/proc/self/fd/") && os.Args[1] == entryName {
		fmt.Fprintln(os.Stderr, "kiln: cannot start the step:", enter(os.Args[2], os.Args[3:]))
		syscall.Exit(CannotStart)
	}
}

// entryCommand returns the command that runs argv under limits.
func entryCommand(p Process, limits entryLimits, argv []string) []string {
	encoded, _ := json.Marshal(limits) // It has only numbers and strings.
	return slices.Concat(p.OwnProgram(fmt.Sprint("/proc/self/fd/", entryFD)), []string{entryName, string(encoded)}, argv)
}

// enter returns only if it fails.
func enter(encodedLimits string, argv []string) error {
	runtime.LockOSThread() // Landlock restricts the thread that asks for it.
	syscall.CloseOnExec(entryFD)
	var limits entryLimits
	if err := json.Unmarshal([]byte(encodedLimits), &limits); err != nil {
		return err
	} else if err := limits.Landlock.enforce(); err != nil {
		return fmt.Errorf("setting up Landlock: %w", err)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0) // A node that is out of memory should lose a job, and not its agent.
	var env []string
	for _, variable := range os.Environ() {
		if own, isJobs := strings.CutPrefix(variable, variablePrefix); isJobs {
			env = append(env, own)
		}
	}
	if err := limits.setUpProcess(); err != nil {
		return err
	}
	return syscall.Exec(argv[0], argv, env)
}

func (l entryLimits) setUpProcess() error {
	if l.TakesTerminal {
		if _, err := unix.Setsid(); err != nil {
			return err
		} else if err := unix.IoctlSetInt(0, unix.TIOCSCTTY, 1); err != nil {
			return fmt.Errorf("taking the terminal: %w", err)
		}
	}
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
