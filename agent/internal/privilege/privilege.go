// Package privilege turns an agent that was started as root into an ordinary user, so that its jobs are that user's too.
package privilege

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Request says what the agent needs once it is no longer root.
type Request struct {
	User    User
	DataDir string
	// DataEntries are the names of the directories that an agent keeps in DataDir.
	DataEntries []string
	// Paths are the other files and directories that it was told to use.
	Paths []string
}

// Drop gives the data directory to the user, and makes this process that user for good.
// If the user cannot reach one of the paths, the program first restarts in a mount namespace of its own.
func Drop(r Request) error {
	if err := r.handOverData(); err != nil {
		return err
	} else if err := makeReachable(append([]string{r.DataDir}, r.Paths...), r.User); err != nil {
		return err
	}
	if here, _ := os.Getwd(); r.User.firstClosedParent(here+"/file") != "" {
		_ = os.Chdir("/") // It is always there.
	}
	if err := errors.Join(syscall.Setgroups(r.User.Groups), syscall.Setgid(r.User.GID), syscall.Setuid(r.User.UID)); err != nil {
		return fmt.Errorf("becoming user %d: %w", r.User.UID, err)
	}
	go keepParentDeathSignal()
	// Changing user has turned this flag off, and without it no child can set up a user namespace.
	return unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
}

// parentDeathSignal is the signal that the kernel sends when the agent's parent ends.
// Only the first thread has it, and this initializer runs on that thread.
var parentDeathSignal = func() (signal int32) {
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&signal)), 0) //nolint:gosec // It has no wrapper.
	return signal
}()

// keepParentDeathSignal requests that signal again after a change of user, on a thread that never ends.
func keepParentDeathSignal() {
	if parentDeathSignal != 0 {
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0, 0)
		select {}
	}
}

// handOverData changes the owner of the top directory last, so that an interrupted run is repeated at the next start.
func (r Request) handOverData() error {
	top, err := filepath.EvalSymlinks(r.DataDir)
	if err != nil {
		return err
	} else if ownerOf(top) == r.User.UID {
		return nil
	}
	entries, err := os.ReadDir(top)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "lost+found" })
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(r.DataEntries, entry.Name()) {
			return fmt.Errorf("%s would go to the user that jobs run as, but it holds %s, which is not the agent's; give --data a directory of its own", top, entry.Name())
		}
	}
	for _, entry := range entries {
		if err := filepath.WalkDir(filepath.Join(top, entry.Name()), func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, r.User.UID, r.User.GID))
		}); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(top, 0o700), os.Chown(top, r.User.UID, r.User.GID))
}

// ownerOf returns 0 for a path that does not exist.
func ownerOf(path string) int {
	var st unix.Stat_t
	_ = unix.Stat(path, &st)
	return int(st.Uid)
}
