package tracer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/disk"
)

type kind uint8

const (
	absent kind = iota
	regular
	directory
	symlink
	special
)

// area is the class of a path, which decides how accesses to it are recorded.
type area uint8

const (
	onNode area = iota
	inWorkspace
	inRepository
	inStage
	ignored
)

// file is a path with no symlink on the way to it.
type file struct {
	// path is as the step sees it, and name as the trace has it.
	path, name string
	area       area
	// changing is set for paths that the step can write. They are looked up on every access, except for directories.
	changing atomic.Bool
	known    atomic.Pointer[place]
	// stamp is from the first look.
	stamp atomic.Pointer[trace.Stamp]

	// The rest is guarded by the recorder's lock.
	program  string
	wasRead  bool
	uncached bool
}

// place is a file with its current state.
type place struct {
	file *file
	kind kind
	// target is a symlink's.
	target string
}

// resolution is where a path leads, with the symlinks that it follows and the directories that it enters and leaves again.
type resolution struct {
	place
	passed []*file
}

type lookup struct {
	path   string
	follow bool
}

// files resolves paths as the kernel will. It is safe for concurrent use.
type files struct {
	options Options

	mu     sync.RWMutex
	byPath map[string]*file
	// resolved caches the paths that involve only the node's files, which is most of them.
	resolved map[lookup]resolution
}

func newFiles(options Options) *files {
	return &files{options: options, byPath: map[string]*file{}, resolved: map[lookup]resolution{}}
}

func (f *files) named(path string) *file {
	f.mu.RLock()
	found := f.byPath[path]
	f.mu.RUnlock()
	if found != nil {
		return found
	}
	found = &file{path: path}
	found.name, found.area = f.classify(path)
	found.changing.Store(found.area != onNode)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byPath[path] == nil {
		f.byPath[path] = found
	}
	return f.byPath[path]
}

func (f *files) classify(path string) (name string, _ area) {
	holds := func(dir string) bool { return disk.Within(path, dir) }
	switch {
	case holds("/proc"), holds("/dev"), slices.ContainsFunc(f.options.Ignored, holds):
		return path, ignored
	case slices.ContainsFunc(f.options.Stage, holds):
		return path, inStage
	case slices.ContainsFunc(f.options.Mounted, holds):
		return path, onNode
	}
	for top, dir := range f.options.Workspace {
		if holds(dir) {
			name = top + path[len(dir):]
		}
	}
	switch {
	case name == "":
		return path, onNode
	case strings.HasPrefix(name, trace.OwnPrefix):
		return path, ignored
	case slices.ContainsFunc(f.options.Repositories, func(dir string) bool { return name != dir && disk.Within(name, dir) }):
		return name, inRepository
	}
	return name, inWorkspace
}

// standIn returns the file under which an access to a file in a .git directory is recorded.
func (f *files) standIn(inside *file) (standIn *file, below string) {
	dir := f.options.Repositories[slices.IndexFunc(f.options.Repositories, func(dir string) bool { return disk.Within(inside.name, dir) })]
	below = inside.name[len(dir):]
	top := strings.TrimSuffix(inside.path, below)
	if below == trace.GitIndex {
		return inside, below
	}
	return f.named(top + trace.GitHead), below
}

func (f *files) inspect(file *file) place {
	if known := file.known.Load(); known != nil {
		return *known
	}
	p := place{file: file, kind: special}
	var stamp trace.Stamp
	var st unix.Stat_t
	if unix.Lstat(file.path, &st) != nil {
		st.Mode = 0
	} else {
		stamp = trace.Stamp{Inode: st.Ino, Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), IsDir: st.Mode&unix.S_IFMT == unix.S_IFDIR}
	}
	switch st.Mode & unix.S_IFMT {
	case 0:
		p.kind = absent
	case unix.S_IFREG:
		p.kind = regular
	case unix.S_IFDIR:
		p.kind = directory
	case unix.S_IFLNK:
		p.kind = symlink
		p.target, _ = os.Readlink(file.path) // If it has just gone, it leads nowhere.
	}
	if file.area == onNode && file.stamp.Load() == nil {
		file.stamp.Store(new(stamp))
	}
	if !file.changing.Load() || p.kind == directory && file.area != ignored {
		file.known.Store(new(p))
	}
	return p
}

// forget must be called before a file is changed or removed.
func (f *files) forget(file *file) {
	file.changing.Store(true)
	file.known.Store(nil)
}

// resolve follows an absolute path. After a missing directory, it takes the rest of the path literally.
func (f *files) resolve(path string, follow bool, thread int) resolution {
	key := lookup{path, follow}
	f.mu.RLock()
	r, cached := f.resolved[key]
	f.mu.RUnlock()
	if cached && !r.file.changing.Load() {
		return r
	}
	r, steady := f.walk(path, follow, thread)
	if steady && r.file != nil {
		f.mu.Lock()
		f.resolved[key] = r
		f.mu.Unlock()
	}
	return r
}

// walk resolves a path, and reports whether it involves nothing that the step changes.
func (f *files) walk(rest string, follow bool, thread int) (r resolution, steady bool) {
	const maxLinks = 40
	dir, steady, links := "", true, 0
	for rest != "" {
		name, after, more := strings.Cut(rest, "/")
		rest = after
		switch {
		case name == "", name == ".":
			continue
		case name == "..":
			if left := f.named(cmp.Or(dir, "/")); left.area != ignored {
				r.passed = append(r.passed, left)
			}
			dir = dir[:max(0, strings.LastIndexByte(dir, '/'))]
			continue
		case dir == "/proc" && (name == "self" || name == "thread-self"):
			name = strconv.Itoa(thread)
		}
		r.place = f.inspect(f.named(dir + "/" + name))
		steady = steady && !r.file.changing.Load()
		switch {
		case r.kind == directory:
			dir = r.file.path
		case r.kind == symlink && (more || follow):
			links++
			if links > maxLinks {
				return r, steady
			} else if r.file.area != ignored {
				r.passed = append(r.passed, r.file)
			}
			if more {
				rest = "/" + rest
			}
			rest = r.target + rest
			if filepath.IsAbs(r.target) {
				dir = ""
			}
		case r.kind == absent && strings.Trim(rest, "/") != "" && !strings.Contains(rest, ".."):
			r.place = f.inspect(f.named(filepath.Join(r.file.path, rest)))
			return r, steady
		default:
			return r, steady
		}
	}
	r.place = f.inspect(f.named(filepath.Join("/", dir)))
	return r, steady
}

func isLibraryName(name string) bool {
	return strings.HasPrefix(name, "lib") && (strings.HasSuffix(name, ".so") || strings.Contains(name, ".so."))
}
