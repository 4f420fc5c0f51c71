package tracer

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/seccomp"
	"github.com/kiln/kiln/agent/internal/spawn"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id           uint64
	thread, _    uint32
	number, arch uint32
	_            uint64
	args         [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id, _    uint64
	_, flags uint32
}

// runNotifying runs the step under seccomp's user notification.
func runNotifying(r request, recorder *recorder) (syscall.WaitStatus, error) {
	var step int
	started := make(chan error)
	go func() {
		// The filter is for the calling thread, which must do nothing else: the runtime cannot
		// preempt some of its own system calls, and would wait for ever if a listener were stopped meanwhile.
		runtime.LockOSThread()
		var err error
		step, err = startFiltered(r, recorder)
		started <- err
		select {}
	}()
	err := <-started
	for err == nil || errors.Is(err, syscall.EINTR) {
		var status syscall.WaitStatus
		var pid int
		pid, err = syscall.Wait4(-1, &status, 0, nil)
		if pid == step {
			return status, nil
		}
	}
	return 0, err
}

func startFiltered(r request, recorder *recorder) (step int, _ error) {
	const coresPerListener, maxListeners, gcPercent = 4, 16, 200
	listeners := min(maxListeners, 1+runtime.NumCPU()/coresPerListener)
	// This thread cannot be preempted until its child has called exec, which a listener must answer.
	// So the listeners need processors of their own, and no garbage collection may stop them meanwhile.
	runtime.GOMAXPROCS(listeners + 1)
	debug.SetGCPercent(-1)
	defer debug.SetGCPercent(gcPercent)
	listener, err := listen(filterFor(recorder.rules, unix.SECCOMP_RET_USER_NOTIF))
	if err != nil {
		return 0, err
	}
	ready := make(chan struct{})
	for range listeners {
		go func() {
			runtime.LockOSThread()
			ready <- struct{}{}
			serve(listener, recorder)
		}()
		<-ready
	}
	program, argv := r.command()
	return syscall.ForkExec(program, argv, &syscall.ProcAttr{Env: r.Env, Files: []uintptr{0, 1, 2}})
}

func listen(program []unix.SockFilter) (int, error) {
	// From Linux 5.19 on, a signal cannot interrupt a call that the tracer is working on.
	listener, err := seccomp.Install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		listener, err = seccomp.Install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return 0, fmt.Errorf("installing the filter: %w", err)
	}
	keepOnOneCore(listener, true)
	return listener, nil
}

// keepOnOneCore has the tracer and a caller wake each other on the waker's core, which halves the cost of a call.
// It does nothing before Linux 6.6.
func keepOnOneCore(listener int, on bool) {
	var flags uintptr
	if on {
		flags = unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP
	}
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags)
}

func serve(listener int, recorder *recorder) {
	var n notification
	var c call
	for {
		n = notification{}
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))) //nolint:gosec // It has no wrapper.
		if errno == 0 {
			isSameCaller := c.thread == int(n.thread)
			c.thread, c.number, c.args, c.foreign = int(n.thread), n.number, n.args, n.arch != seccomp.NativeArch || n.number&x32Bit != 0
			recorder.note(&c)
			errno = resume(listener, n.id, isSameCaller)
		}
		// ENOENT says that the caller was killed or interrupted. Linux 5.0 to 5.4 answer CONTINUE with EINVAL.
		if errno != 0 && errno != unix.EINTR && errno != unix.ENOENT {
			fmt.Fprintln(os.Stderr, "kiln: cannot answer a system call:", errno)
			os.Exit(spawn.CannotStart)
		}
	}
}

// resume lets a call run.
func resume(listener int, id uint64, isSameCaller bool) (errno syscall.Errno) {
	// A different caller may have a core of its own, which would stay idle if the caller were woken on this one.
	if !isSameCaller {
		keepOnOneCore(listener, false)
		defer keepOnOneCore(listener, true)
	}
	answer := response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	for errno = unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.RawSyscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer))) //nolint:gosec // It has no wrapper.
	}
	return errno
}
