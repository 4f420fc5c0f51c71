package elfcheck

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/recipe"
)

const (
	maxLoaded      = 4096
	maxCachedPaths = 1 << 16
)

// loader finds libraries. It is more lenient than ld.so, since the tree is not yet where it will run.
type loader struct {
	Options
	tree       *tree
	sdks       sdkIndex
	systemDirs func() []string
	// host caches every path outside the tree that was tried. The value is nil where there is no library.
	host   map[string]*object
	misses int
	// loaded has the libraries outside the tree that some file needs, and loadedByProgram those that a program does.
	loaded          []*object
	loadedAs        map[libraryKey]*object
	loadedByProgram map[*object]bool
}

type libraryKey struct{ arch, name string }

// scope is a file and all that is loaded with it, in the loader's order.
type scope struct {
	file    *object
	objects []*object
	// byName has nil for a library that was not found.
	byName  map[string]*object
	missing []missingLibrary
}

type missingLibrary struct {
	name     string
	neededBy *object
}

func newLoader(t *tree, opts Options) *loader {
	return &loader{
		Options: opts, tree: t, sdks: newSDKIndex(opts),
		systemDirs: sync.OnceValue(func() []string { return SystemLibraryDirs(opts.Image, opts.systemArch()) }),
		host:       map[string]*object{}, loadedAs: map[libraryKey]*object{}, loadedByProgram: map[*object]bool{},
	}
}

func (l *loader) load(ctx context.Context, file *object) *scope {
	s := &scope{file: file, objects: []*object{file}, byName: map[string]*object{}}
	if file.soname != "" {
		s.byName[file.soname] = file
	}
	inherited := map[*object][]string{}
	for i := 0; i < len(s.objects) && len(s.byName) < maxLoaded; i++ {
		needer := s.objects[i]
		dirs, passedOn := l.searchPath(needer, inherited[needer])
		for _, name := range needer.needed {
			if _, known := s.byName[name]; known || ctx.Err() != nil {
				continue
			}
			library := l.find(name, needer, dirs, !file.isProgram)
			s.byName[name] = library
			if library == nil {
				s.missing = append(s.missing, missingLibrary{name, needer})
			} else if !slices.Contains(s.objects, library) {
				s.objects, inherited[library] = append(s.objects, library), passedOn
				l.remember(name, library, file)
			}
		}
	}
	return s
}

func (l *loader) remember(name string, library, file *object) {
	if library.name != "" {
		return
	}
	if _, known := l.loadedByProgram[library]; !known {
		l.loaded = append(l.loaded, library)
	}
	l.loadedAs[libraryKey{library.arch, name}] = library
	l.loadedByProgram[library] = l.loadedByProgram[library] || file.isProgram
}

// searchPath returns the directories in which a file's dependencies are searched, and those that the dependencies inherit.
func (l *loader) searchPath(o *object, inherited []string) (dirs, passedOn []string) {
	for _, entry := range o.runPath {
		dirs = append(dirs, l.expand(entry, o)...)
	}
	if len(o.runPath) > 0 && !o.passesOnRunPath {
		return dirs, inherited
	}
	dirs = append(dirs, inherited...)
	dirs = dirs[:min(len(dirs), maxNeeds)]
	return dirs, dirs
}

// expand returns the directories that an entry of a file's run path can stand for. It leaves out build directories, which will
// be gone at run time.
func (l *loader) expand(entry string, o *object) (dirs []string) {
	if !strings.Contains(entry, "$") {
		if dir := filepath.Clean(entry); filepath.IsAbs(dir) && !l.isBuildDir(dir) {
			return []string{dir}
		}
		return nil
	}
	for _, origin := range l.origins(o) {
		for _, lib := range []string{"lib64", "lib", "lib/" + recipe.Triplet(o.arch)} {
			replacer := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin, "$LIB", lib, "${LIB}", lib, "$PLATFORM", o.arch, "${PLATFORM}", o.arch)
			if dir := filepath.Clean(replacer.Replace(entry)); filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func (l *loader) origins(o *object) []string {
	origins := []string{filepath.Dir(o.path)}
	if o.name != "" && l.Prefix != "" {
		return append(origins, filepath.Join(l.Prefix, filepath.Dir(o.name)))
	}
	if resolved, err := l.Image.Resolve(o.path); err == nil && resolved != o.path {
		return append(origins, filepath.Dir(resolved))
	}
	return origins
}
