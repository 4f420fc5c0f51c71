package seccomp

import "golang.org/x/sys/unix"

// NativeArch is the value at ArchAt for a call of this machine's own ABI.
const NativeArch = unix.AUDIT_ARCH_AARCH64
