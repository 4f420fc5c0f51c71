package workspace

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/disk"
)

// fileSystemNow returns a file system time that is later than every change so far, and not later than any future change.
// The file system's clock is coarser than the kernel's, and on NFS it is another machine's.
func fileSystemNow(dir string) (int64, error) {
	var first int64
	for try := 0; ; try++ {
		if err := unix.UtimesNanoAt(unix.AT_FDCWD, dir, nil, 0); err != nil {
			return 0, &fs.PathError{Op: "touch", Path: dir, Err: err}
		}
		stat, err := disk.Lstat(dir)
		if try == 0 {
			first = stat.Ctime
		}
		if err != nil || stat.Ctime != first {
			return stat.Ctime, err
		}
		time.Sleep(time.Duration(min(try, 50)) * 200 * time.Microsecond)
	}
}

func setTime(path string, mtime int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)}
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "set the time of", Path: path, Err: err}
	}
	return nil
}
