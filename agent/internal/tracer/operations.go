package tracer

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/trace"
)

// This file says what each operation on a path reads and writes. A call is noted before it
// runs, so its outcome is inferred from what is there. A write that then fails does no harm.

// find resolves a path, and notes what it has passed on the way. It returns false for a path that does not count.
func (c *call) find(path string, follow bool) (place, bool) {
	if path == "" {
		return place{}, false
	}
	found := c.recorder.files.resolve(path, follow, c.thread)
	for _, passed := range found.passed {
		c.touch(place{file: passed, kind: special}, trace.Look)
	}
	return found.place, found.file != nil
}

func (c *call) touch(p place, how trace.How) { c.recorder.touch(c.process, p, how, false) }

func (c *call) look(path string, follow bool) {
	if p, ok := c.find(path, follow); ok {
		c.touch(p, trace.Look)
	}
}

// sizePrinters are programs that print a file's size without opening it.
// For other programs in a script, only whether a file is empty counts: configure tests for a source file, and must
// not run again after each edit to it.
var sizePrinters = []string{"stat", "ls", "du", "find", "wc"}

func (c *call) stat(path string, follow bool) {
	p, ok := c.find(path, follow)
	switch {
	case !ok:
	case slices.Contains(sizePrinters, c.process.program), c.process.command.Role == trace.Recipe && !c.process.isShell:
		c.touch(p, trace.Measure)
	default:
		c.touch(p, trace.Look)
	}
}

func (c *call) open(path string, flags uint64) {
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	p, ok := c.find(path, flags&unix.O_NOFOLLOW == 0 && !exclusive)
	switch {
	case !ok:
	case p.kind == absent && flags&unix.O_CREAT != 0:
		c.touch(p, trace.Write)
	case p.kind != regular, exclusive, flags&(unix.O_PATH|unix.O_DIRECTORY) != 0:
		c.touch(p, trace.Look)
		c.noteLibrary(path)
	case flags&unix.O_TRUNC != 0:
		c.touch(p, trace.Write)
	case flags&unix.O_ACCMODE != unix.O_RDONLY:
		c.touch(p, trace.Read|trace.Write)
	case p.file.path == loaderCache && c.process.program != "ldconfig":
		c.process.usesLoaderCache.Store(true)
	default:
		c.touch(p, trace.Read)
		c.noteLibrary(path)
		c.noteMakefile(p.file)
	}
}

// dependencyLists are the endings of the makefiles that compilers write. There are many, and they have no variables.
var dependencyLists = []string{".d", ".Po", ".Plo"}

func (c *call) noteMakefile(f *file) {
	if c.process.command.Role != trace.Make || f.area == ignored || slices.Contains(dependencyLists, filepath.Ext(f.path)) || isLibraryName(filepath.Base(f.path)) {
		return
	}
	text, _ := os.ReadFile(f.path) // make cannot read it either.
	if bytes.Contains(text, []byte("MAKE_RESTARTS")) {
		c.recorder.update(c.process, func(command *command) { command.CountsRestarts = true })
	}
}

const loaderCache = "/etc/ld.so.cache"

// noteLibrary makes a process depend on the loader cache's entry for a library that it opens or misses.
func (c *call) noteLibrary(path string) {
	name := filepath.Base(path)
	if strings.HasPrefix(name, "libgit2") {
		next := c.process.inherited
		next.isUnloggedGit = true
		c.recorder.processes.set(c.process, next)
	}
	if c.process.usesLoaderCache.Load() && isLibraryName(name) {
		c.touch(place{file: c.recorder.files.named(trace.LibraryPrefix + name), kind: regular}, trace.Read)
	}
}

func (c *call) list() {
	if p, ok := c.find(c.file(0), keepLink); ok {
		c.touch(p, trace.List)
	}
}

func (c *call) chdir(path string) {
	c.look(path, followLink)
	c.process.dir.Store(nil)
}

// create records a call that fails if the path exists. It reports whether the path existed.
func (c *call) create(path string) (existed bool) {
	p, ok := c.find(path, keepLink)
	switch {
	case !ok:
	case p.kind == absent:
		c.touch(p, trace.Write)
	default:
		c.touch(p, trace.Look)
	}
	return ok && p.kind != absent
}

func (c *call) mkdir(path string) {
	if c.create(path) {
		c.process.metDirectory.Store(true)
	}
}

// alter records a call that changes part of an existing file.
func (c *call) alter(path string, follow bool) {
	if p, ok := c.find(path, follow); ok && p.kind == absent {
		c.touch(p, trace.Look)
	} else if ok {
		c.touch(p, trace.Read|trace.Write)
	}
}

func (c *call) remove(path string) {
	if p, ok := c.find(path, keepLink); ok {
		c.takeAway(p, trace.Write)
	}
}

func (c *call) takeAway(p place, how trace.How) {
	if p.kind == absent && !c.recorder.options.DryRun { // A dry run shows what make would remove.
		c.touch(p, trace.Look)
		return
	}
	c.recorder.files.forget(p.file)
	c.recorder.touch(c.process, p, how, true)
}

func (c *call) link(from, to string, follow bool) {
	if p, ok := c.find(from, follow); ok {
		c.touch(p, trace.Read)
	}
	c.create(to)
}

func (c *call) rename(from, to string, flags uint64) {
	source, sourceCounts := c.find(from, keepLink)
	target, targetCounts := c.find(to, keepLink)
	switch {
	case !sourceCounts || !targetCounts: // One of them lies in /dev/shm or the like, on another file system.
	case source.kind == absent, target.kind != absent && flags&unix.RENAME_NOREPLACE != 0:
		c.touch(source, trace.Look)
		c.touch(target, trace.Look)
	case flags&unix.RENAME_EXCHANGE != 0:
		c.incomplete("exchanged two files")
	case source.kind == directory:
		c.moveDirectory(source.file.path, target.file.path)
	default:
		c.takeAway(source, trace.Read|trace.Write)
		c.touch(target, trace.Write)
	}
}

func (c *call) moveDirectory(from, to string) {
	files := c.recorder.files
	var moved []place
	_ = filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			c.incomplete("moved a directory that cannot be read")
		}
		moved = append(moved, files.inspect(files.named(path)))
		return nil
	})
	for _, p := range moved {
		c.touch(files.inspect(files.named(to+p.file.path[len(from):])), trace.Write)
		c.takeAway(p, trace.Read|trace.List|trace.Write)
	}
	c.recorder.processes.forgetDirs()
}
