//go:build !arm64

package sandbox

import "golang.org/x/sys/unix"

var olderFakedCalls = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
