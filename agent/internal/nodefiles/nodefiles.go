// Package nodefiles reports what a job finds at a path of the node.
// It compares content, so reinstalling a package rebuilds nothing, and a header that is replaced by an older one is noticed.
package nodefiles

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

const (
	// largestHashed keeps data sets from being hashed. Larger files are compared by their stamps.
	largestHashed = 1 << 30
	maxDigests    = 30_000
	// clockTick is longer than the time resolution of any file system.
	// A file that has changed more recently can change again and keep its stamp.
	clockTick = 2 * time.Second
)

// Digests remembers the content of files by their stamps. Its zero value is ready, and it is safe for concurrent use.
type Digests struct {
	mu    sync.Mutex
	known map[version]blob.Digest
}

type version struct {
	path  string
	stamp trace.Stamp
}

func (d *Digests) of(path string, stamp trace.Stamp) blob.Digest {
	d.mu.Lock()
	digest, known := d.known[version{path, stamp}]
	d.mu.Unlock()
	if known {
		return digest
	}
	digest = blob.Sum(fmt.Append(nil, stamp))
	if file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0); err == nil {
		if stamp.Size <= largestHashed {
			digest, _, _ = blob.Hash(io.Discard, io.LimitReader(file, stamp.Size)) // A step could not read it either.
		}
		_ = file.Close()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil || len(d.known) >= maxDigests {
		d.known = map[version]blob.Digest{}
	}
	if time.Since(time.Unix(0, stamp.Ctime)) > clockTick {
		d.known[version{path, stamp}] = digest
	}
	return digest
}

// View is the node as one process sees it. It is the node's part of a reuse.World.
type View struct {
	digests *Digests
	origins sandbox.Origins
	// libraries is nil until the loader's cache has been read.
	libraries func(name string) blob.Digest
}

// View returns the view of a process whose files have these origins.
func (d *Digests) View(origins sandbox.Origins) *View { return &View{digests: d, origins: origins} }

// State implements reuse.World.
func (v *View) State(path string, how trace.How) reuse.State {
	state, _ := v.look(path, how)
	return state
}

// Seen returns what a step has found at a path. That is unknown if the path has changed since the step first touched it.
func (v *View) Seen(file trace.File, how trace.How) reuse.State {
	state, stamp := v.look(file.Path, how)
	switch {
	case stamp == nil, file.Assumed, *stamp == file.Stamp:
	case stamp.IsDir && file.Stamp.IsDir && how&trace.List == 0:
	default:
		return reuse.State{Kind: reuse.Unknown}
	}
	return state
}

// look returns the state and the stamp of a path. It returns no stamp if the step's stamp cannot be compared with the host's.
func (v *View) look(path string, how trace.How) (reuse.State, *trace.Stamp) {
	if name, isLibrary := strings.CutPrefix(path, trace.LibraryPrefix); isLibrary {
		if v.libraries == nil {
			host, _ := v.origins.Of(strings.TrimSuffix(trace.LibraryPrefix, "/"))
			v.libraries = readLoaderCache(host)
		}
		return reuse.State{Kind: tree.File, Size: 1, Digest: v.libraries(name)}, nil
	}
	host, same := v.origins.Of(path)
	if host == "" {
		return reuse.State{}, nil
	}
	stat, err := disk.Lstat(host)
	stamp := &trace.Stamp{Inode: stat.Inode, Size: stat.Size, Mtime: stat.Mtime, Ctime: stat.Ctime, IsDir: stat.IsDir()}
	// The kernel's files either change constantly, or describe the hardware and last until a restart, which ends all reuse anyway.
	isKernels := disk.Within(path, "/sys")
	var state reuse.State
	switch {
	case err != nil:
	case stat.IsDir():
		state = dirState(host, how)
	case stat.IsSymlink():
		target, _ := os.Readlink(host) // If it has just gone, so has its stamp.
		state = reuse.State{Kind: tree.Symlink, Digest: blob.Sum([]byte(target))}
	case !stat.IsRegular(), isKernels:
		return reuse.State{Kind: reuse.Special}, nil
	default:
		state = (reuse.State{Kind: tree.File, Size: stat.Size})
		if stat.Mode&0o111 != 0 {
			state.Kind = tree.Executable
		}
		if how&trace.Read != 0 {
			state.Digest = v.digests.of(host, *stamp)
		}
	}
	if !same || isKernels {
		stamp = nil
	}
	return state, stamp
}

func dirState(dir string, how trace.How) reuse.State {
	state := reuse.State{Kind: tree.Directory}
	if how&trace.List != 0 {
		entries, _ := os.ReadDir(dir) // A step could not list it either.
		var names []byte
		for _, entry := range entries {
			names = append(append(names, entry.Name()...), '/')
		}
		state.Digest = blob.Sum(names)
	}
	return state
}
