package testrun

import (
	"io"
	"io/fs"
	"os"
	"syscall"
)

// files is a directory of the workspace. No symlink that a test has left leads out of it.
type files struct{ root *os.Root }

// openFiles returns a directory that seems empty if it cannot be opened.
func openFiles(top, below string) files {
	outer, err := os.OpenRoot(top)
	if err != nil {
		return files{}
	}
	defer outer.Close()
	root, _ := outer.OpenRoot(below)
	return files{root}
}

func (f files) close() {
	if f.root != nil {
		_ = f.root.Close()
	}
}

// Open implements fs.FS. It does not wait on a pipe.
func (f files) Open(name string) (fs.File, error) {
	if f.root == nil {
		return nil, fs.ErrNotExist
	}
	return f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// text returns an ordinary file's content, or the end of a huge one. It returns "" for anything else.
func (f files) text(name string) string {
	const largest = 256 << 20
	file, err := f.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	reader, isFile := file.(io.ReaderAt)
	if err != nil || !isFile || !info.Mode().IsRegular() {
		return ""
	}
	data := make([]byte, min(info.Size(), largest))
	n, _ := reader.ReadAt(data, info.Size()-int64(len(data))) // A short read gives what there is.
	return string(data[:n])
}

// changedAt returns a file's ctime in nanoseconds, or 0.
func (f files) changedAt(name string) int64 {
	info, err := fs.Stat(f, name)
	if err != nil {
		return 0
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ctim.Nano()
}
