package elfcheck

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/rootfs"
)

const deepestSDKLibrary = 6

var (
	usualLibraryDirs = []string{"lib", "lib64", "lib/*-linux-gnu", "targets/*/lib", "*/lib", "*/lib64"}
	withoutLibraries = []string{"include", "share", "doc", "docs", "man", "src"}
)

// libraryIndex has the paths of libraries by their stem: a stub's file is libcuda.so, and the need is libcuda.so.1.
type libraryIndex map[string][]string

// sdkIndex lists directories only when asked, and opens no file.
type sdkIndex struct {
	// usual has the SDKs' library directories, then their stubs.
	usual func() libraryIndex
	// all also has what an SDK bundles for its own tools, such as an old libstdc++.
	all func() libraryIndex
}

func newSDKIndex(opts Options) sdkIndex {
	return sdkIndex{
		usual: sync.OnceValue(func() libraryIndex {
			index, dirs := libraryIndex{}, slices.Concat(opts.LibraryDirs, usualDirs(opts))
			for _, below := range []string{"", "stubs"} {
				for _, dir := range dirs {
					index.add(opts.Image, filepath.Join(dir, below), 0)
				}
			}
			return index
		}),
		all: sync.OnceValue(func() libraryIndex {
			index := libraryIndex{}
			for _, dir := range slices.Concat(opts.SDKs, usualDirs(opts)) {
				index.add(opts.Image, dir, deepestSDKLibrary)
			}
			return index
		}),
	}
}

func usualDirs(opts Options) (dirs []string) {
	for _, sdk := range opts.SDKs {
		dirs = append(dirs, opts.Image.Glob(sdk, usualLibraryDirs...)...)
	}
	return dirs
}

func (index libraryIndex) add(files rootfs.FS, dir string, depth int) {
	for _, entry := range files.List(dir) {
		switch name := entry.Name(); {
		case entry.IsDir() && depth > 0 && !slices.Contains(withoutLibraries, name):
			index.add(files, filepath.Join(dir, name), depth-1)
		case !entry.IsDir() && strings.Contains(name, ".so"):
			index[stem(name)] = append(index[stem(name)], filepath.Join(dir, name))
		}
	}
}

func stem(library string) string {
	before, _, _ := strings.Cut(library, ".so")
	return before
}
