package sandbox

import (
	"path/filepath"
	"strings"
)

// Origins tells where on the host a process's files come from.
type Origins struct {
	// from has the host's path for each mount point, or "" for an empty directory. It is nil without a sandbox.
	from map[string]string
	// copied has the mount points that are copies: symlinks, and directories that are shown entry by entry to make room for a mount point.
	copied map[string]bool
}

// Origins returns the origins of a process's files.
func (s *Sandbox) Origins(p Process) Origins {
	if !s.Enabled() {
		return Origins{}
	}
	v, o := s.view(p), Origins{from: map[string]string{}, copied: map[string]bool{}}
	v.args() // It puts the mounts in their order.
	for _, m := range v.mounts {
		if m.layer == openedLayer {
			m.from = v.files.Direct(m.path)
		}
		o.from[m.path], o.copied[m.path] = m.from, m.layer == openedLayer || m.args[0] == "--symlink"
	}
	return o
}

// Of returns the host's path for a path that the process sees, or "" if the sandbox hides it.
// The path must contain no symlink. same is false if the process sees a copy, which happens to symlinks and to
// directories that hold mount points.
func (o Origins) Of(path string) (host string, same bool) {
	if o.from == nil {
		return path, true
	}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if from, mounted := o.from[dir]; mounted && from != "" {
			return from + path[len(dir):], !o.copied[dir] && (dir != path || from != path)
		} else if mounted {
			return "", false
		}
	}
	return "", false
}

// Below returns the mount points that lie below a directory.
func (o Origins) Below(dir string) (points []string) {
	for point := range o.from {
		if strings.HasPrefix(point, dir+"/") {
			points = append(points, point)
		}
	}
	return points
}
