// Package seccomp writes and installs the kernel's filters for system calls.
package seccomp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are offsets in struct seccomp_data.
const (
	NumberAt = 0
	ArchAt   = 4
)

// ArgAt returns the offset of an argument's low 32 bits, on a little-endian machine.
func ArgAt(index uint32) uint32 { return 16 + 8*index }

// Load reads the word at an offset.
func Load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// Jump tests the word that was last read.
func Jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}

// Answer ends a filter with an action.
func Answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// Install filters the calling thread, and the processes that it starts. It returns a listener if flags ask for one.
func Install(program []unix.SockFilter, flags uintptr) (listener int, err error) {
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
