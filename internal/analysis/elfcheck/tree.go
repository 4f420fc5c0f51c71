package elfcheck

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
)

const maxLinkHops = 40

// tree is an installed tree's ELF files and symlinks. Links are followed in memory, so that none can lead out.
type tree struct {
	root *os.Root
	// system has the files outside the tree.
	system rootfs.FS
	// dir has no symlink in it; givenDir is the caller's name for it.
	dir, givenDir, prefix string

	files  []*object
	byPath map[string]*object
	links  map[string]string
	// libraries are indexed by SONAME, by file name, and by the names of links to them.
	libraries map[string][]*object
	// leaving has the base names of the links that lead out of the tree.
	leaving    map[string]bool
	unreadable map[string]error
}

func scanTree(ctx context.Context, dir, prefix string) (_ *tree, err error) {
	t := &tree{
		prefix: prefix, byPath: map[string]*object{}, links: map[string]string{},
		libraries: map[string][]*object{}, leaving: map[string]bool{}, unreadable: map[string]error{},
	}
	if t.givenDir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if t.dir, err = filepath.EvalSymlinks(t.givenDir); err != nil {
		return nil, err
	}
	if !disk.IsDir(t.dir) {
		return nil, &fs.PathError{Op: "audit", Path: dir, Err: syscall.ENOTDIR}
	}
	if t.root, err = os.OpenRoot(t.dir); err != nil {
		return nil, err
	}
	err = filepath.WalkDir(t.dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := below(path, t.dir)
		if err == nil {
			err = t.add(name, entry)
		}
		if err != nil && !errors.Is(err, errNotELF) {
			t.unreadable[name] = err
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, errors.Join(err, t.root.Close())
	}
	t.indexLibraries()
	return t, nil
}

func (t *tree) add(name string, entry fs.DirEntry) (err error) {
	if entry.Type() == fs.ModeSymlink {
		t.links[name], err = t.root.Readlink(name)
		return err
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	o, err := t.read(filepath.Join(t.dir, name))
	if err != nil {
		return err
	}
	o.name, t.byPath[name], t.files = name, o, append(t.files, o)
	return nil
}

func (t *tree) indexLibraries() {
	index := func(name string, o *object) {
		if name != "" && o != nil && o.isLibrary() {
			t.libraries[name] = append(t.libraries[name], o)
		}
	}
	for _, o := range t.files {
		index(o.soname, o)
		if base := filepath.Base(o.name); base != o.soname {
			index(base, o)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(t.links)) {
		o, leaves := t.follow(link)
		index(filepath.Base(link), o)
		if leaves {
			t.leaving[filepath.Base(link)] = true
		}
	}
}

// follow returns the ELF file that a name in the tree leads to, if any, and whether the way there leaves the tree.
func (t *tree) follow(name string) (_ *object, leaves bool) {
	at, rest, wasAbsolute := ".", strings.Split(name, "/"), false
	for hops := 0; len(rest) > 0 && hops <= maxLinkHops; {
		next := filepath.Join(at, rest[0])
		target, isLink := t.links[next]
		rest = rest[1:]
		switch {
		case next == "..":
			return nil, true
		case !isLink:
			at = next
			continue
		case filepath.IsAbs(target):
			at = "."
			if inner, ok := t.inner(target); ok {
				target = inner
			} else {
				wasAbsolute = true // It may yet lead somewhere, if the tree is the image of a whole root.
			}
		}
		rest, hops = append(strings.Split(target, "/"), rest...), hops+1
	}
	if o := t.byPath[at]; o != nil && len(rest) == 0 {
		return o, false
	}
	return nil, wasAbsolute
}

// inner converts an absolute path to a name in the tree. The path may be below the tree's present directory or below its
// prefix.
func (t *tree) inner(path string) (string, bool) {
	for _, top := range []string{t.dir, t.givenDir, t.prefix} {
		if name, ok := below(filepath.Clean(path), top); ok {
			return name, true
		}
	}
	return "", false
}

func (t *tree) holds(path string) bool {
	return disk.Within(path, t.dir) || disk.Within(path, t.givenDir)
}

func below(path, dir string) (string, bool) {
	if dir == "" || !disk.Within(path, dir) {
		return "", false
	}
	return filepath.Join(".", path[len(dir):]), true
}

// read reads an ELF file of the tree or of the host.
func (t *tree) read(path string) (*object, error) {
	file, m, err := t.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	o, err := readObject(m)
	o.path = path
	return o, err
}

// open opens a file only if it is regular and not empty. Opening a device, or reading in /proc, can have side effects.
func (t *tree) open(path string) (*os.File, *image, error) {
	var name string
	stat, openFile := os.Stat, os.OpenFile
	if inner, ok := below(path, t.dir); ok {
		name, stat, openFile = inner, os.Lstat, t.root.OpenFile
	} else {
		path = t.system.OnDisk(path)
		name = path
	}
	info, err := stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, nil, errNotELF
	}
	file, err := openFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return file, openImage(file, info.Size()), nil
}
