package tracer

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/seccomp"
)

// gateFD is a pipe that the tracer closes once it has attached to the tracee.
const gateFD = 3

// runPtracing runs the step under ptrace. The filter is installed by a second process, because a
// filtered call fails while no tracer is attached.
func runPtracing(r request, recorder *recorder) (syscall.WaitStatus, error) {
	runtime.LockOSThread() // A process is traced by one thread.
	gate, opener, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	files := []uintptr{0, 1, 2, gateFD: gate.Fd(), programFD: programFD, exchangeFD: exchangeFD}
	for fd := gateFD + 1; fd < programFD; fd++ {
		files[fd] = ^uintptr(0) // Closed.
	}
	step, err := syscall.ForkExec(r.OwnProgram[0], append(r.OwnProgram, traceeName), &syscall.ProcAttr{Files: files})
	if err != nil {
		return 0, err
	}
	const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_EXITKILL
	if err := ptrace(unix.PTRACE_SEIZE, step, options); err != nil {
		return 0, errors.Join(fmt.Errorf("attaching: %w", err), syscall.Kill(step, syscall.SIGKILL))
	}
	if err := errors.Join(gate.Close(), opener.Close()); err != nil {
		return 0, err
	}
	return follow(step, recorder)
}

func ptrace(request, thread int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// follow lets the stopped processes go on, one by one, until the step has ended.
func follow(step int, recorder *recorder) (syscall.WaitStatus, error) {
	var c call
	for {
		var status syscall.WaitStatus
		thread, err := syscall.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			return 0, err
		case !status.Stopped() && thread == step:
			return status, nil
		case !status.Stopped():
			continue
		}
		resume, signal := unix.PTRACE_CONT, syscall.Signal(0)
		switch event := int(status >> 16); {
		case event == unix.PTRACE_EVENT_SECCOMP:
			if readCall(thread, &c) == nil {
				recorder.note(&c)
			}
		case event == unix.PTRACE_EVENT_STOP && status.StopSignal() != syscall.SIGTRAP:
			resume = unix.PTRACE_LISTEN // It was told to stop, and stays so until SIGCONT.
		case event == 0:
			signal = status.StopSignal()
		}
		if recorder.wantsDebugger.Load() { // The tracer's exit kills every process.
			return syscall.WaitStatus(syscall.SIGKILL), nil
		}
		_ = ptrace(resume, thread, uintptr(signal)) // It may have been killed since.
	}
}

func readCall(thread int, c *call) error {
	var registers unix.PtraceRegs
	mark, err := unix.PtraceGetEventMsg(thread)
	if err == nil {
		err = unix.PtraceGetRegs(thread, &registers)
	}
	c.thread, c.foreign = thread, mark == foreignCall
	c.number, c.args = callIn(&registers)
	return err
}

// becomeStep waits for the tracer, installs the filter, and replaces this process with the step.
func becomeStep(r request) error {
	runtime.LockOSThread()
	gate := os.NewFile(gateFD, "gate")
	_, _ = gate.Read(make([]byte, 1)) // It only ever ends.
	if err := gate.Close(); err != nil {
		return err
	}
	if _, err := seccomp.Install(filterFor(rulesFor(r.Options), unix.SECCOMP_RET_TRACE), 0); err != nil {
		return fmt.Errorf("installing the filter: %w", err)
	}
	program, argv := r.command()
	return syscall.Exec(program, argv, r.Env)
}
