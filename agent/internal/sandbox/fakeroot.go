package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/seccomp"
)

// fakedCalls change a file's owner or a process's user. They would fail in a namespace that has only one user.
var fakedCalls = append([]uint32{
	unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID, unix.SYS_SETRESUID,
	unix.SYS_SETRESGID, unix.SYS_SETFSUID, unix.SYS_SETFSGID, unix.SYS_SETGROUPS, unix.SYS_CAPSET,
}, olderFakedCalls...)

// fakeRoot makes those calls, and the making of a device, report success and do nothing. That is all that package managers need of root.
// It acts on the calling thread, and on all that it starts.
func fakeRoot() error {
	const mknodatMode = 2
	allow, fake := seccomp.Answer(unix.SECCOMP_RET_ALLOW), seccomp.Answer(unix.SECCOMP_RET_ERRNO) // The error is 0.
	program := []unix.SockFilter{seccomp.Load(seccomp.ArchAt), seccomp.Jump(unix.BPF_JEQ, seccomp.NativeArch, 1, 0), allow, seccomp.Load(seccomp.NumberAt)}
	for _, number := range fakedCalls {
		program = append(program, seccomp.Jump(unix.BPF_JEQ, number, 0, 1), fake)
	}
	// Both kinds of device have the bit S_IFCHR, and no other kind of file does.
	program = append(program, seccomp.Jump(unix.BPF_JEQ, unix.SYS_MKNODAT, 0, 3), seccomp.Load(seccomp.ArgAt(mknodatMode)),
		seccomp.Jump(unix.BPF_JSET, unix.S_IFCHR, 0, 1), fake, allow)
	_, err := seccomp.Install(program, 0)
	return err
}
