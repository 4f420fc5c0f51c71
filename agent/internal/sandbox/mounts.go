package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
)

// Bind shows the host's directory or file From at To.
type Bind struct {
	From, To string
	Writable bool
}

// layer orders mounts at one depth: a later one covers an earlier one.
type layer int

const (
	hostLayer layer = iota
	deadLayer
	privateLayer
	sharedLayer
	openedLayer
	secretLayer
	jobLayer
)

type mount struct {
	path  string
	layer layer
	args  []string
	// from is the host's path that is visible at the mount point, if any.
	from string
}

// view is the file system that a process sees. Its root is a tmpfs with the directories of the host, or of an image, bound into it.
type view struct {
	files rootfs.FS
	// root is the directory of a writable image, which is bound as a whole.
	root   string
	mounts []mount
	// scaffolding is the tmpfs that only holds mount points, and is made read-only last.
	scaffolding []string
	// dead are the host's mounts that must not be touched.
	dead []string
}

func (s *Sandbox) view(p Process) *view {
	v := &view{scaffolding: []string{"/"}, dead: s.hostMounts.lastDead()}
	if p.Image != nil {
		s.showImage(v, p)
	} else {
		s.showHost(v, p)
	}
	for _, bind := range p.Binds {
		if bind.To != VarTemp || p.Image != nil { // showHost has dealt with it.
			v.bind(bind, jobLayer)
		}
	}
	for _, node := range p.Devices {
		v.add(node, jobLayer, "--dev-bind-try", node)
	}
	return v
}

func (s *Sandbox) showHost(v *view, p Process) {
	v.showEntries("/", "proc", "dev", "kiln")
	if i := slices.IndexFunc(p.Binds, func(bind Bind) bool { return bind.To == VarTemp }); i >= 0 {
		v.bindUnderEntries(p.Binds[i])
	}
	home, _ := os.UserHomeDir()
	for _, dir := range []string{"/home", "/root", "/run", "/tmp", home} {
		v.cover(dir, privateLayer)
	}
	shared := slices.Concat(s.Mounts, p.Shared)
	if p.Network {
		shared = append(shared, "/etc/resolv.conf") // It is often a link into /run.
	}
	// A secret can be inside a shared directory. What a job uses is inside the agent's data directory, which is itself a secret.
	for _, paths := range [][]string{shared, p.Shared} {
		for _, path := range paths {
			v.share(path)
		}
		for _, dir := range s.secrets() {
			v.cover(dir, secretLayer)
		}
	}
}

// VarTemp is special as the place of a Bind: what the host has there stays visible, read-only.
const VarTemp = "/var/tmp"

// bindUnderEntries mounts a directory in the place of the host's, and the host's entries on top.
// It leaves the host's directory as it is if that has too many entries, since each costs a mount in every step.
func (v *view) bindUnderEntries(bind Bind) {
	const maxEntries = 300
	dir, ok := v.resolve(bind.To)
	if !ok || dir != bind.To || v.top(dir).layer != hostLayer {
		return
	}
	var unreadable []string // Such as systemd's private directories, which pile up.
	entries := v.files.List(dir)
	for _, entry := range entries {
		if path := dir + "/" + entry.Name(); !withinAny(path, v.dead...) && errors.Is(unix.Access(path, unix.R_OK), unix.EACCES) && unix.Access(path, unix.X_OK) != nil {
			unreadable = append(unreadable, entry.Name())
		}
	}
	if len(entries)-len(unreadable) <= maxEntries {
		v.bind(bind, jobLayer)
		v.showEntries(dir, unreadable...)
	}
}

func (s *Sandbox) secrets() []string { return slices.Concat(s.Secrets, s.localDaemons.found()) }

func (v *view) add(path string, layer layer, args ...string) {
	m := mount{path: path, layer: layer, args: append(args, path)}
	if args[0] == "--symlink" {
		m.from = v.files.Direct(path)
	} else if len(args) > 1 && args[1] != os.DevNull {
		m.from = args[1]
	}
	v.mounts = append(v.mounts, m)
}

func (v *view) showEntries(dir string, except ...string) {
	for _, entry := range v.files.List(dir) {
		path := filepath.Join(dir, entry.Name())
		if slices.Contains(except, entry.Name()) || v.showAroundDead(path) {
			continue
		}
		if target, err := os.Readlink(v.files.Direct(path)); err == nil {
			v.add(path, hostLayer, "--symlink", target)
		} else if entry.IsDir() || entry.Type().IsRegular() && (dir != "/" || v.files.IsImage()) {
			v.add(path, hostLayer, "--ro-bind-try", v.files.Direct(path))
		}
	}
}

// open shows a directory of the host entry by entry.
func (v *view) open(dir string, except ...string) {
	v.add(dir, openedLayer, "--tmpfs")
	v.scaffolding = append(v.scaffolding, dir)
	v.showEntries(dir, except...)
}

// showAroundDead handles a path that is a dead mount, which is shown empty, or that has one below it.
// It reports whether the path is such.
func (v *view) showAroundDead(path string) bool {
	switch {
	case !slices.ContainsFunc(v.dead, func(point string) bool { return disk.Within(point, path) }):
		return false
	case slices.ContainsFunc(v.mounts, func(m mount) bool { return m.path == path && m.layer == secretLayer }):
	case slices.Contains(v.dead, path):
		v.add(path, deadLayer, "--tmpfs")
	default:
		v.open(path)
	}
	return true
}

// resolve follows a path's symlinks. It is not ok if the path does not exist, or lies in a dead mount.
func (v *view) resolve(path string) (resolved string, ok bool) {
	if withinAny(path, v.dead...) {
		return "", false
	}
	resolved, err := v.files.Resolve(path)
	return resolved, err == nil
}

// cover puts an empty directory over one of the host's, or nothing readable over a file.
func (v *view) cover(dir string, layer layer) {
	resolved, ok := v.resolve(dir)
	if !ok || !v.showsHost(resolved) && v.top(resolved).layer != openedLayer {
		return
	}
	v.mounts = slices.DeleteFunc(v.mounts, func(m mount) bool {
		return m.path == resolved || disk.Within(m.path, resolved) && (m.layer == hostLayer || m.layer == deadLayer || m.layer == openedLayer)
	})
	v.scaffolding = slices.DeleteFunc(v.scaffolding, func(opened string) bool { return disk.Within(opened, resolved) })
	if v.files.IsDir(resolved) {
		v.add(resolved, layer, "--tmpfs")
	} else {
		v.add(resolved, layer, "--ro-bind", os.DevNull)
	}
}

// share makes a path inside a covered directory visible again, together with the targets of its symlinks.
func (v *view) share(path string) {
	resolved, ok := v.resolve(path)
	if !ok {
		return
	}
	for _, at := range []string{resolved, resolveParent(path)} {
		if !v.showsHost(at) && v.top(at).layer != openedLayer && !v.showAroundDead(at) {
			v.add(at, sharedLayer, "--ro-bind", resolved)
		}
	}
}

// bind adds a mount, and makes room for its mount point if needed, since nothing can be created in a read-only directory of the host.
func (v *view) bind(bind Bind, layer layer) {
	existing, missing := bind.To, ""
	for withinAny(existing, v.dead...) || !v.files.Exists(existing) {
		existing, missing = filepath.Dir(existing), filepath.Join(filepath.Base(existing), missing)
	}
	if resolved, err := v.files.Resolve(existing); err == nil {
		existing = resolved
	}
	if missing != "" && v.showsHost(existing) {
		v.open(existing, strings.Split(missing, "/")[0])
	}
	option := "--ro-bind"
	if bind.Writable {
		option = "--bind"
	}
	v.add(filepath.Join(existing, missing), layer, option, bind.From)
}

func resolveParent(path string) string {
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(parent, filepath.Base(path))
	}
	return path
}

// top returns the mount that decides what is at path; the zero mount for the root's tmpfs.
func (v *view) top(path string) (top mount) {
	for _, m := range v.mounts {
		if disk.Within(path, m.path) && (top.path == "" || m.compare(top) >= 0) {
			top = m
		}
	}
	return top
}

func (v *view) showsHost(path string) bool {
	top := v.top(path)
	return top.path != "" && (top.layer == hostLayer || top.layer == sharedLayer)
}

func (m mount) compare(other mount) int {
	return cmp.Or(strings.Count(m.path, "/")-strings.Count(other.path, "/"), int(m.layer-other.layer))
}

func (v *view) args() []string {
	slices.SortStableFunc(v.mounts, mount.compare)
	args := []string{"--proc", "/proc", "--dev", "/dev"}
	if v.root != "" {
		args = append([]string{"--bind", v.root, "/"}, args...)
	}
	for _, m := range v.mounts {
		args = append(args, m.args...)
	}
	for _, dir := range v.scaffolding {
		args = append(args, "--remount-ro", dir)
	}
	return args
}

// writable returns the directories that belong to the process and have no directory of the host below them. Its /tmp may have some.
func (v *view) writable() []string {
	if v.root != "" {
		return []string{"/"}
	}
	dirs := []string{"/dev", "/proc"}
	for _, m := range v.mounts {
		isEmptied := m.args[0] == "--tmpfs" && (m.layer == privateLayer || m.layer == secretLayer) &&
			!slices.ContainsFunc(v.mounts, func(other mount) bool { return other.from != "" && disk.Within(other.path, m.path) })
		if m.args[0] == "--bind" || isEmptied && v.top(m.path).args[0] == "--tmpfs" {
			dirs = append(dirs, m.path)
		}
	}
	return dirs
}

// checkMountPoints removes each symlink that an earlier process has left where a mount point must be. An old bwrap would follow it.
func (v *view) checkMountPoints() (err error) {
	for _, m := range v.mounts {
		holder := v.top(filepath.Dir(m.path))
		if holder.path == "" || holder.args[0] != "--bind" {
			continue
		}
		place := holder.from
		for name := range strings.SplitSeq(strings.TrimPrefix(m.path[len(holder.path):], "/"), "/") {
			place += "/" + name
			if stat, _ := disk.Lstat(place); stat.IsSymlink() {
				err = errors.Join(err, os.Remove(place))
			}
		}
	}
	return err
}

// HiddenFrom returns a test for the host's paths that a process cannot see.
func (s *Sandbox) HiddenFrom(p Process) func(path string) bool {
	v := s.view(p)
	return func(path string) bool { return s.Enabled() && !v.showsHost(path) }
}

// Hides reports whether processes cannot see the host's path, unless it is shared with them.
func (s *Sandbox) Hides(path string) bool {
	return s.HiddenFrom(Process{})(path)
}
