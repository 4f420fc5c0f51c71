package advice

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/disk"
)

const (
	maxWorkspaceFiles = 500_000
	largestText       = 16 << 20
)

// workspace lists the files and symlinks in the source and build directories.
type workspace struct {
	// all has the paths in order, and byName has them by their last part.
	all    []string
	byName map[string][]string
}

func (a *adviser) listed() *workspace {
	if a.workspace == nil {
		a.workspace = &workspace{byName: map[string][]string{}}
		if a.list(a.Source); !disk.Within(a.Build, a.Source) {
			a.list(a.Build)
		}
	}
	return a.workspace
}

func (a *adviser) list(top string) {
	w, onDisk := a.workspace, a.Files.OnDisk(top)
	_ = filepath.WalkDir(onDisk, func(file string, entry fs.DirEntry, err error) error { // What cannot be read is no evidence.
		switch {
		case a.ctx.Err() != nil || len(w.all) == maxWorkspaceFiles:
			return fs.SkipAll
		case err == nil && entry.IsDir() && slices.Contains([]string{".git", ".deps", "autom4te.cache"}, entry.Name()):
			return fs.SkipDir
		case err == nil && !entry.IsDir():
			file = top + file[len(onDisk):]
			w.all, w.byName[entry.Name()] = append(w.all, file), append(w.byName[entry.Name()], file)
		}
		return nil
	})
}

// filesWhere returns the workspace's files for which wanted is true.
func (a *adviser) filesWhere(wanted func(file string) bool) (files []string) {
	for _, file := range a.listed().all {
		if wanted(file) {
			files = append(files, file)
		}
	}
	return files
}

// filesNamed returns the workspace's files whose paths end in a name, which may have several parts.
func (a *adviser) filesNamed(name string) []string {
	return slices.DeleteFunc(slices.Clone(a.listed().byName[path.Base(name)]), func(file string) bool { return !strings.HasSuffix(file, "/"+name) })
}

// resolve follows a path's symlinks. It returns "" if they lead to nothing that the job could see.
func (a *adviser) resolve(file string) string {
	if resolved, err := a.Files.Resolve(file); err == nil && !a.IsHidden(resolved) {
		return resolved
	}
	return ""
}

func (a *adviser) exists(file string) bool { return a.resolve(file) != "" }

func (a *adviser) text(file string) string { return a.Files.Text(a.resolve(file), largestText) }

func (a *adviser) isInWorkspace(file string) bool {
	return disk.Within(file, a.Source) || disk.Within(file, a.Build)
}

// isDelivered reports whether a file came with the tree.
func (a *adviser) isDelivered(file string) bool {
	return disk.Within(file, a.Source) && a.IsDelivered(a.short(file))
}

// short returns a path of the workspace as the user knows it: from the top of the build directory or of the tree.
func (a *adviser) short(file string) string {
	for _, top := range []string{a.Source, a.Build} {
		if below, err := filepath.Rel(top, file); err == nil && disk.Within(file, top) {
			return below
		}
	}
	return file
}

// sourceDirOf returns the directory of the tree that a directory of the build mirrors.
func (a *adviser) sourceDirOf(dir string) string {
	if disk.Within(dir, a.Build) {
		return a.Source + dir[len(a.Build):]
	}
	return dir
}

func absolute(dir, file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join(dir, file)
}

// nearestTo returns the files whose paths share the longest start with a path.
func nearestTo(near string, files []string) (nearest []string) {
	most := 0
	for _, file := range files {
		shared := 0
		for dir := path.Dir(file); shared == 0 && dir != "/" && dir != "."; dir = path.Dir(dir) {
			if disk.Within(near, dir) {
				shared = len(dir)
			}
		}
		if shared > most {
			nearest, most = nil, shared
		}
		if shared == most {
			nearest = append(nearest, file)
		}
	}
	return nearest
}
