package sdk

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

const (
	largestText = 1 << 20
	deepestFile = 7
	maxEntries  = 200_000
)

// withoutLibraries are the directories that hold most of a large SDK's files, and nothing that a build links.
var withoutLibraries = []string{"include", "doc", "docs", "man", "src", "sources", "samples", "examples", "site-packages", ".git"}

// inventory has the names, relative to the SDK, of the files that can go stale, and of the libraries to link.
type inventory struct {
	archives, pkgConfigs []string
	// byBase has the .la and .so files.
	byBase map[string][]string
}

// takeInventory follows no symlink. A target inside the SDK is found under its own name, and one outside must not be corrected.
func takeInventory(root string) inventory {
	found, entries := inventory{byBase: map[string][]string{}}, 0
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		name, _ := filepath.Rel(root, path)
		entries++
		switch {
		case entry == nil || entries > maxEntries:
			return fs.SkipAll
		case !entry.IsDir():
			found.add(name, entry)
		case name != "." && (slices.Contains(withoutLibraries, entry.Name()) || strings.Count(name, "/") >= deepestFile):
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func (i *inventory) add(name string, entry fs.DirEntry) {
	extension := filepath.Ext(name)
	if extension == ".la" || extension == ".so" {
		i.byBase[entry.Name()] = append(i.byBase[entry.Name()], name)
	}
	if extension == ".la" && entry.Type().IsRegular() {
		i.archives = append(i.archives, name)
	} else if extension == ".pc" && entry.Type().IsRegular() && filepath.Base(filepath.Dir(name)) == "pkgconfig" {
		i.pkgConfigs = append(i.pkgConfigs, name)
	}
}

// readText returns "" for anything but a small, readable file.
func (r *Report) readText(path string) string { return r.host.Files.Text(path, largestText) }

// glob returns the names in the SDK that match.
func (r *Report) glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(r.host.Files.Sub(r.root), pattern)
		names = append(names, matches...)
	}
	return names
}

func (r *Report) has(name string) bool { return r.host.Files.Exists(filepath.Join(r.root, name)) }

// full returns the path that users know a name in the SDK by.
func (r *Report) full(name ...string) string { return filepath.Join(r.path, filepath.Join(name...)) }
