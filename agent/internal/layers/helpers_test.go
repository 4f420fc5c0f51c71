package layers

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// longAgo is the time of every entry.
var longAgo = time.Unix(1_000_000_000, 0)

type entry struct {
	tar.Header
	content string
}

func special(kind byte, name string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Mode: 0o644, ModTime: longAgo}}
}

func file(name, content string) entry {
	e := special(tar.TypeReg, name)
	e.Size, e.content = int64(len(content)), content
	return e
}

func dir(name string) entry              { return special(tar.TypeDir, name).withMode(0o755) }
func symlink(name, target string) entry  { return special(tar.TypeSymlink, name).withTarget(target) }
func hardLink(name, target string) entry { return special(tar.TypeLink, name).withTarget(target) }

func (e entry) withMode(mode int64) entry {
	e.Mode = mode
	return e
}

func (e entry) withTarget(target string) entry {
	e.Linkname = target
	return e
}

func layerOf(entries ...entry) []byte {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, e := range entries {
		must(0, w.WriteHeader(&e.Header))
		must(w.Write([]byte(e.content)))
	}
	must(0, w.Close())
	return layer.Bytes()
}

func newUnpacker(root string) *Unpacker {
	return &Unpacker{Root: root, Limit: Size{Files: 1000, Bytes: 1 << 30}, CheckRoom: func(int64) error { return nil }}
}

// applyAll stops at the first layer that fails.
func applyAll(u *Unpacker, layers ...[]byte) error {
	for _, layer := range layers {
		if err := u.Apply(bytes.NewReader(layer)); err != nil {
			return err
		}
	}
	return nil
}

// walk visits all that is below root, in the order of the names.
func walk(root string, visit func(name string, stat disk.Stat)) {
	must(0, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != root {
			visit(path[len(root)+1:], must(disk.Lstat(path)))
		}
		return err
	}))
}

// describe returns a line for each name below root: "dir/", "file: content", "symlink -> target", or "hard-link = first-name".
func describe(root string) (lines []string) {
	firstNames := map[uint64]string{}
	walk(root, func(name string, stat disk.Stat) {
		switch first, isLinked := firstNames[stat.Inode]; {
		case stat.IsDir():
			lines = append(lines, name+"/")
		case stat.IsSymlink():
			lines = append(lines, name+" -> "+must(os.Readlink(root+"/"+name)))
		case isLinked:
			lines = append(lines, name+" = "+first)
		case stat.IsRegular():
			firstNames[stat.Inode] = name
			lines = append(lines, fmt.Sprintf("%s: %s", name, must(os.ReadFile(root+"/"+name))))
		default:
			lines = append(lines, name+" is a special file")
		}
	})
	return lines
}
