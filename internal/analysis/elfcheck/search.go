package elfcheck

import (
	"iter"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/disk"
)

// find returns the first library that has the versions wanted, or else the first. The search order is only a guess, except in a
// run path: the loader takes the library there however old it is.
func (l *loader) find(name string, needer *object, runPath []string, hasHost bool) (first *object) {
	for library, isCertain := range l.candidates(name, needer, runPath) {
		if library.arch != needer.arch {
			continue
		}
		if isCertain && first == nil || !slices.ContainsFunc(needer.versionNeeds, func(n versionNeed) bool { return n.library == name && library.lacks(n) }) {
			return library
		}
		if first == nil {
			first = library
		}
	}
	if first == nil && hasHost {
		return l.loadedAs[libraryKey{needer.arch, name}]
	}
	return first
}

// candidates yields the libraries of a name in the tree, the run path, the SDKs and the system.
func (l *loader) candidates(name string, needer *object, runPath []string) iter.Seq2[*object, bool] {
	base := filepath.Base(name)
	named := func() []*object { return l.in(runPath, name) }
	if base != name {
		named = func() []*object { return l.in(l.expand(filepath.Dir(name), needer), base) }
	}
	type place struct {
		libraries func() []*object
		isCertain bool
	}
	places := []place{
		{func() []*object { return slices.DeleteFunc(named(), func(o *object) bool { return o.name == "" }) }, true},
		{func() []*object { return l.inTree(name) }, false},
		{named, true},
		{func() []*object { return l.in(l.LibraryDirs, name) }, false},
		{func() []*object { return l.indexed(l.sdks.usual(), name) }, false},
		{func() []*object { return l.inSystem(name, needer.arch) }, false},
		{func() []*object { return l.indexed(l.sdks.all(), name) }, false},
	}
	if base != name {
		places = places[:3]
	}
	return func(yield func(*object, bool) bool) {
		for _, place := range places {
			for _, library := range place.libraries() {
				if !yield(library, place.isCertain) {
					return
				}
			}
		}
	}
}

func (l *loader) inTree(name string) []*object {
	if l.isBuildDir(filepath.Dir(name)) {
		return nil
	}
	return l.tree.libraries[filepath.Base(name)]
}

// inSystem searches the system's directories. It finds nothing for another architecture, since this host's cross-compiling
// libraries are not those that the file will run with.
func (l *loader) inSystem(name, arch string) []*object {
	if arch != l.systemArch() {
		return nil
	}
	return l.in(l.systemDirs(), name)
}

func (l *loader) in(dirs []string, name string) (libraries []*object) {
	for _, dir := range dirs {
		if library := l.at(filepath.Join(dir, name)); library != nil {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

func (l *loader) indexed(index libraryIndex, name string) (libraries []*object) {
	for _, path := range index[stem(name)] {
		if library := l.at(path); library != nil && (library.soname == name || filepath.Base(path) == name) {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// at returns the library at an absolute path. Under a prefix like /usr, what the tree lacks may be the host's.
func (l *loader) at(path string) *object {
	if name, ok := l.tree.inner(path); ok {
		if o, _ := l.tree.follow(name); o != nil && o.isLibrary() {
			return o
		} else if l.tree.holds(path) {
			return nil
		}
	}
	library, known := l.host[path]
	if known {
		return library
	}
	library = l.onHost(path)
	if library == nil {
		l.misses++
	}
	if library != nil || l.misses < maxCachedPaths {
		l.host[path] = library
	}
	return library
}

func (l *loader) onHost(path string) *object {
	// By another name for the tree, such as /lib for /usr/lib, the path could still go through one of its links.
	dir, err := l.Image.Resolve(filepath.Dir(path))
	if err != nil {
		return nil
	}
	if disk.Within(dir, l.tree.dir) {
		return l.at(filepath.Join(dir, filepath.Base(path)))
	}
	if resolved, err := l.Image.Resolve(path); err != nil || l.Hidden != nil && l.Hidden(resolved) {
		return nil
	}
	if library, err := l.tree.read(path); err == nil && library.isLibrary() {
		return library
	}
	return nil
}
