package disk

import (
	"cmp"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Usage returns the disk space that dir and its content take. It changes no access times, and follows no symlink.
func Usage(dir string) int64 { return usageAt(unix.AT_FDCWD, dir) }

// usageAt walks by file descriptors, since a running job may replace a directory with a symlink.
func usageAt(parent int, name string) int64 {
	var st unix.Stat_t
	if unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0
	}
	const blockSize = 512
	total := st.Blocks * blockSize
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return total
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NOATIME|unix.O_CLOEXEC, 0)
	if err != nil {
		return total
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		total += usageAt(fd, name)
	}
	return total
}

// Capacity returns the size of the file system of path, or math.MaxInt64 if that is unknown.
func Capacity(path string) int64 {
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil || st.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(st.Blocks) * st.Bsize
}

// Floor returns how much space to keep free on the file system of path. That is wanted, or if it is 0, the smaller of 2 GiB and
// 5% of the capacity.
func Floor(path string, wanted int64) int64 { return cmp.Or(wanted, min(2<<30, Capacity(path)/20)) }

// SyncFileSystem puts all that has been written to the file system of path on disk.
func SyncFileSystem(path string) error { return withFile(path, syncFileSystem) }
