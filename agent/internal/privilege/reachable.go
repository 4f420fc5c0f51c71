package privilege

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/disk"
)

// ownNamespace is set in the environment once the program has started again in its own mount namespace.
const ownNamespace = "_KILN_MOUNT_NAMESPACE"

// makeReachable lets the user reach paths that lie in a closed directory, such as /root. Only this process sees the change:
// an empty directory covers the closed one, and the paths alone are mounted into it.
func makeReachable(paths []string, u User) error {
	var ways []string
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			ways = append(ways, resolved, path)
		}
	}
	first := slices.IndexFunc(ways, func(path string) bool { return u.firstClosedParent(path) != "" })
	if first < 0 {
		return nil
	}
	path, closed := ways[first], u.firstClosedParent(ways[first])
	var err error
	if os.Getenv(ownNamespace) == "" {
		err = restartInOwnNamespace()
	} else {
		err = errors.Join(os.Unsetenv(ownNamespace), mountAll(ways, u))
	}
	if err != nil {
		return fmt.Errorf("jobs run as user %d, who cannot enter %s to reach %s (%w); move that elsewhere", u.UID, closed, path, err)
	}
	return nil
}

// firstClosedParent returns the first directory on the way to a path that the user cannot enter, or "".
func (u User) firstClosedParent(path string) (closed string) {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		var st unix.Stat_t
		if unix.Stat(dir, &st) != nil {
			continue
		}
		search := uint32(unix.S_IXOTH)
		if int(st.Uid) == u.UID {
			search = unix.S_IXUSR
		} else if int(st.Gid) == u.GID || slices.Contains(u.Groups, int(st.Gid)) {
			search = unix.S_IXGRP
		}
		if st.Mode&search == 0 {
			closed = dir
		}
	}
	return closed
}

// restartInOwnNamespace returns only if it fails. Only a new program has all of its threads in the new namespace.
func restartInOwnNamespace() error {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0, 0) // The new program has this thread's.
	program, err := os.Executable()
	if err != nil {
		return err
	} else if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	} else if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, append(os.Environ(), ownNamespace+"=1"))
}

func mountAll(paths []string, u User) error {
	defer syscall.Umask(syscall.Umask(0o022))
	slices.Sort(paths) // A directory comes before what is in it.
	sources := make([]string, len(paths))
	for i, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		sources[i] = fmt.Sprint("/proc/self/fd/", fd)
	}
	for i, path := range paths {
		if err := mountAt(path, sources[i], u); err != nil {
			return err
		}
	}
	return nil
}

func mountAt(path, source string, u User) error {
	if closed := u.firstClosedParent(path); closed != "" {
		if err := unix.Mount("tmpfs", closed, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	if disk.Exists(path) {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if disk.IsDir(source) {
		err = errors.Join(err, os.Mkdir(path, 0o755))
	} else {
		err = errors.Join(err, os.WriteFile(path, nil, 0o644))
	}
	return errors.Join(err, unix.Mount(source, path, "", unix.MS_BIND|unix.MS_REC, ""))
}
