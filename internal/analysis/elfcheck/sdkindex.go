package elfcheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/disk"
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
			index, dirs := libraryIndex{}, slices.Concat(opts.LibraryDirs, usualDirs(opts.SDKs))
			for _, below := range []string{"", "stubs"} {
				for _, dir := range dirs {
					index.add(filepath.Join(dir, below), 0)
				}
			}
			return index
		}),
		all: sync.OnceValue(func() libraryIndex {
			index := libraryIndex{}
			for _, dir := range slices.Concat(opts.SDKs, usualDirs(opts.SDKs)) {
				index.add(dir, deepestSDKLibrary)
			}
			return index
		}),
	}
}

func usualDirs(sdks []string) (dirs []string) {
	for _, sdk := range sdks {
		for _, pattern := range usualLibraryDirs {
			matches, _ := fs.Glob(os.DirFS(sdk), pattern)
			for _, match := range matches {
				dirs = append(dirs, filepath.Join(sdk, match))
			}
		}
	}
	return dirs
}

func (index libraryIndex) add(dir string, depth int) {
	if !disk.IsDir(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir() && depth > 0 && !slices.Contains(withoutLibraries, name):
			index.add(filepath.Join(dir, name), depth-1)
		case !entry.IsDir() && strings.Contains(name, ".so"):
			index[stem(name)] = append(index[stem(name)], filepath.Join(dir, name))
		}
	}
}

func stem(library string) string {
	before, _, _ := strings.Cut(library, ".so")
	return before
}
