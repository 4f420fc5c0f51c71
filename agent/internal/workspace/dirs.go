package workspace

import (
	"os"
	"path/filepath"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/disk"
)

// Dirs is the path of a workspace, or of a copy of one.
type Dirs string

const stageDir, scratchDir = "stage", "scratch"

// ContentDirs hold all that is kept of what a job's steps write.
var ContentDirs = append([]string{stageDir}, trace.Tops...)

// ManifestFile says which attempt last used a workspace. It is removed when another attempt begins.
const ManifestFile = "manifest"

// Dir returns the directory that holds the others.
func (d Dirs) Dir() string { return string(d) }

// Source is where the tree lies.
func (d Dirs) Source() string { return d.Private(trace.Source) }

// Build is the directory for out-of-tree builds.
func (d Dirs) Build() string { return d.Private(trace.Build) }

// Stage is the DESTDIR.
func (d Dirs) Stage() string { return d.Private(stageDir) }

// Home is the job's HOME. It holds only what the job's own steps have put there.
func (d Dirs) Home() string { return d.Private(trace.Home) }

// Temp is the job's /tmp. Like Home, it holds only what the job's own steps have put there.
func (d Dirs) Temp() string { return d.Private(trace.Temp) }

// Scratch holds what a job writes elsewhere. It is emptied before each job.
func (d Dirs) Scratch() string { return d.Private(scratchDir) }

// Prefix is a place for the installed tree of a job that has no sandbox to mount it elsewhere.
func (d Dirs) Prefix() string { return d.Private("prefix") }

// Private returns the path of a file in the directory. Steps see only the ContentDirs.
func (d Dirs) Private(name string) string { return string(d) + "/" + name }

// IsRealDir reports whether path is a directory below top, with no symlink on the way.
// A job can leave a symlink anywhere in its workspace, and the agent must not follow it.
func IsRealDir(top, path string) bool {
	dir := filepath.Join(top, path)
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && resolved == dir && disk.Within(dir, top) && disk.IsDir(dir)
}

// realDirs remembers which directories of a workspace have passed IsRealDir, during one pass over it.
type realDirs struct {
	Dirs
	known map[string]bool
}

func (d Dirs) realDirs() realDirs { return realDirs{d, map[string]bool{"": true}} }

// hold reports whether a path's parent is a directory with no symlink on the way.
func (r realDirs) hold(path string) bool {
	dir := filepath.Dir(path)
	if dir == "." || r.known[dir] {
		return true
	}
	stat, err := disk.Lstat(r.Private(dir))
	r.known[dir] = err == nil && stat.IsDir() && r.hold(dir)
	return r.known[dir]
}

// empty makes dir an empty directory.
func empty(dir string) error {
	if err := disk.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o777)
}
