package sandbox

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// landlockVersion is the version of the kernel's Landlock interface, or 0 if it has none.
type landlockVersion int

func findLandlock() landlockVersion {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return landlockVersion(version)
}

// guardsWrites is true from Linux 6.2 on. Before that, Landlock allows any file to be truncated.
func (v landlockVersion) guardsWrites() bool { return v >= 3 }

// guardsAbstractSockets is true from Linux 6.12 on.
func (v landlockVersion) guardsAbstractSockets() bool { return v >= 6 }

// guardsSocketFiles is true from Linux 7.1 on.
func (v landlockVersion) guardsSocketFiles() bool { return v >= 9 }

// landlockRules hold for every path, and so also for a mount or a socket that appears after the step has started.
type landlockRules struct {
	Version landlockVersion
	// Writable are the directories below which the step may write.
	Writable []string
	// Sockets are the host's sockets that the step may connect to. It can always reach its own.
	Sockets []string
}

const (
	fileWrites = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	allWrites  = fileWrites | unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
)

// enforce restricts the calling thread, and all that it starts. bwrap has already set no_new_privs.
func (r landlockRules) enforce() error {
	if !r.Version.guardsWrites() {
		return nil
	}
	rights := unix.LandlockRulesetAttr{Handled_access_fs: allWrites}
	if r.Version.guardsAbstractSockets() {
		rights.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if r.Version.guardsSocketFiles() {
		rights.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rights)), unsafe.Sizeof(rights), 0) //nolint:gosec // It has no wrapper.
	if errno != 0 {
		return errno
	}
	var err error
	for _, dir := range r.Writable {
		err = errors.Join(err, allow(ruleset, dir, allWrites))
	}
	for i := 0; i < len(r.Sockets) && r.Version.guardsSocketFiles(); i++ {
		err = errors.Join(err, allow(ruleset, r.Sockets[i], unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX))
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return err
}

func allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0) //nolint:gosec // It has no wrapper.
	if errno != 0 {
		return errno
	}
	return nil
}
