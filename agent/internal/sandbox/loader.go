package sandbox

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// The agent's own program runs inside each sandbox. If it was built with cgo, it needs the node's C library,
// which an image may lack. So the node's loader and libraries go along, into a directory that no trace records.
const loaderDir = "/dev/.kiln-loader"

// loader is what a dynamically linked program needs to start. It is zero for a static one.
type loader struct {
	program   string
	libraries []string
}

var ownLoader = sync.OnceValue(func() loader {
	l := loader{program: interpreterOf("/proc/self/exe")}
	if l.program != "" {
		l.libraries = loadedLibraries()
	}
	return l
})

// interpreterOf returns the path of a program's dynamic loader, or "" if it has none.
func interpreterOf(path string) string {
	program, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}

var mappedLibrary = regexp.MustCompile(`(?m) (/\S+\.so[\d.]*)(?: \(deleted\))?$`)

// loadedLibraries returns the libraries of this process, by the names that the loader looks for. Those outlast an upgrade.
func loadedLibraries() (paths []string) {
	for _, match := range mappedLibrary.FindAllSubmatch(procFile(os.Getpid(), "maps"), -1) {
		library, err := elf.Open(string(match[1]))
		if err != nil {
			continue
		}
		if names, _ := library.DynString(elf.DT_SONAME); len(names) > 0 {
			paths = append(paths, filepath.Join(filepath.Dir(string(match[1])), names[0]))
		}
		_ = library.Close()
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (l loader) files() []string {
	if l.program == "" {
		return nil
	}
	isLoader := func(path string) bool { return filepath.Base(path) == filepath.Base(l.program) }
	return append(slices.DeleteFunc(slices.Clone(l.libraries), isLoader), l.program)
}

// OwnProgram returns the command by which a process starts the agent's program, which it sees at path.
func (p Process) OwnProgram(path string) []string {
	if p.Image == nil || ownLoader().program == "" {
		return []string{path}
	}
	return []string{loaderDir + "/" + filepath.Base(ownLoader().program), "--library-path", loaderDir, path}
}
