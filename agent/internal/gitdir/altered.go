package gitdir

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

var errAltered = errors.New("a file is not as it was delivered")

// isAltered reports whether a step has changed or removed a file of the tree in dir. It returns true if it cannot tell.
func isAltered(dir string, root blob.Digest, trees *tree.Reader) bool {
	type file struct {
		path   string
		digest blob.Digest
	}
	byTime := map[int64][]file{}
	var commonTime int64
	err := trees.Walk(root, func(path string, entry tree.Entry) error {
		if !entry.Kind.IsFile() {
			return nil
		}
		stat, err := disk.Lstat(dir + "/" + path)
		if err != nil || !stat.IsRegular() || stat.Size != entry.Size || stat.IsExecutable() != (entry.Kind == tree.Executable) {
			return errAltered
		}
		byTime[stat.Mtime] = append(byTime[stat.Mtime], file{dir + "/" + path, entry.Digest})
		if len(byTime[stat.Mtime]) > len(byTime[commonTime]) {
			commonTime = stat.Mtime
		}
		return nil
	})
	// A tree's files are delivered with one common time, so only files with another time need to be read.
	// In a small tree, that time may not be the most frequent one.
	const smallTree = 100
	if len(byTime[commonTime]) > smallTree {
		delete(byTime, commonTime)
	}
	for _, files := range byTime {
		for i := 0; i < len(files) && err == nil; i++ {
			err = compare(files[i].path, files[i].digest)
		}
	}
	return err != nil
}

func compare(path string, delivered blob.Digest) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0) // The step is running, and may have replaced it.
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errAltered
	} else if digest, _, err := blob.Hash(io.Discard, file); err != nil || digest != delivered {
		return errAltered
	}
	return nil
}
