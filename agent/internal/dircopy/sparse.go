package dircopy

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// copyContent skips the holes of a sparse file, which could be larger than the disk if they were written out.
func copyContent(to, from *os.File) error {
	var st unix.Stat_t
	const blockSize = 512
	if err := unix.Fstat(int(from.Fd()), &st); err != nil {
		return err
	} else if st.Blocks*blockSize >= st.Size {
		// Between files this is copy_file_range, which XFS, Btrfs and ZFS answer with a reflink.
		_, err := io.Copy(to, from)
		return err
	}
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // Only a hole is left.
			return to.Truncate(st.Size)
		} else if err != nil {
			return err
		}
		end, err = from.Seek(start, unix.SEEK_HOLE)
		_, fromErr := from.Seek(start, io.SeekStart)
		_, toErr := to.Seek(start, io.SeekStart)
		if err = errors.Join(err, fromErr, toErr); err != nil {
			return err
		} else if _, err := io.CopyN(to, from, end-start); err != nil {
			return err
		}
	}
}
