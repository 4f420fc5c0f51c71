package tracer

import (
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// condition narrows a rule to the calls whose argument has some value. It sees the argument's low 32 bits.
type condition struct {
	arg   uint32
	test  uint16
	value uint32
	// unless inverts it.
	unless bool
}

func argIs(arg, value uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JEQ, value: value}
}

func argAtMost(arg, value uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JGT, value: value, unless: true}
}

func argHas(arg, bits uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JSET, value: bits}
}

func argLacks(arg, bits uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JSET, value: bits, unless: true}
}

// foreignCall marks the action for a call of another ABI, such as a 32-bit program's. Its number means something else.
const foreignCall = 1

// x32Bit is set in the numbers of x86's third ABI. No architecture has ordinary numbers that high.
const x32Bit = 0x40000000

// filterFor returns a program that answers the calls of rules with action, and allows all others.
func filterFor(rules map[uint32]rule, action uint32) []unix.SockFilter {
	const numberAt, archAt, argsAt = 0, 4, 16 // In struct seccomp_data, on a little-endian machine.
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	stop, allow := answer(action), answer(unix.SECCOMP_RET_ALLOW)
	program := []unix.SockFilter{
		load(archAt), jump(unix.BPF_JEQ, nativeArch, 1, 0), answer(action | foreignCall),
		load(numberAt), jump(unix.BPF_JSET, x32Bit, 0, 1), answer(action | foreignCall),
	}
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		body := []unix.SockFilter{stop}
		if c := rules[number].only; c != nil {
			body = []unix.SockFilter{load(argsAt + 8*c.arg), jump(c.test, c.value, 0, 1), stop, allow}
			if c.unless {
				body[2], body[3] = allow, stop
			}
		}
		program = append(append(program, jump(unix.BPF_JEQ, number, 0, uint8(len(body)))), body...)
	}
	return append(program, allow)
}

// installFilter filters the calling thread, and the processes that it starts. It returns a listener if flags ask for one.
func installFilter(program []unix.SockFilter, flags uintptr) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without SPEC_ALLOW, older kernels slow every filtered process down with their Spectre mitigations.
	header := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		uintptr(unsafe.Pointer(header))) //nolint:gosec // The system call has no wrapper.
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
