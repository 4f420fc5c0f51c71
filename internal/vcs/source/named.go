package source

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

// namedFiles are the files that a .kilnignore names one by one, with a line "!PATH". Only such a line sends a secret or a file
// that git ignores, since a wildcard or a directory would also cover files that appear later.
type namedFiles struct {
	paths map[string]bool
	// anywhere has, for a line with no slash, the directories of the .kilnignore files that have it.
	anywhere map[string][]string
}

var (
	literalLine = regexp.MustCompile(`^!((?:[^*?[\\]|\\.)*?)[ \t]*$`)
	escaped     = regexp.MustCompile(`\\(.)`)
)

// readNamedFiles reads the .kilnignore at the top, and those in dirs.
func readNamedFiles(top string, dirs []string) (namedFiles, error) {
	named := namedFiles{paths: map[string]bool{}, anywhere: map[string][]string{}}
	for _, dir := range append(dirs, "") {
		lines, err := readIgnoreFile(top + "/" + tree.Join(dir, kilnIgnore))
		if err != nil {
			return named, err
		}
		for _, line := range lines {
			if match := literalLine.FindStringSubmatch(line); match != nil {
				named.add(dir, escaped.ReplaceAllString(match[1], "$1"))
			}
		}
	}
	return named, nil
}

func (n namedFiles) add(dir, name string) {
	relative := strings.TrimPrefix(name, "/")
	if !filepath.IsLocal(relative) || path.Clean(relative) != relative || slices.Contains(strings.Split(relative, "/"), ".git") {
		return
	}
	n.paths[tree.Join(dir, relative)] = true
	if !strings.Contains(name, "/") {
		n.anywhere[name] = append(n.anywhere[name], dir)
	}
}

func (n namedFiles) has(name string) bool {
	return n.paths[name] || slices.ContainsFunc(n.anywhere[path.Base(name)], func(dir string) bool { return dir == "" || disk.Within(name, dir) })
}

// addUnlisted adds the named files that exist, but that git did not list.
func (n namedFiles) addUnlisted(top string, files []listed) []listed {
	if len(n.paths) == 0 {
		return files
	}
	isListed := map[string]bool{}
	for _, f := range files {
		isListed[f.path] = true
	}
	for name := range n.paths {
		if stat, err := disk.Lstat(top + "/" + name); err == nil && !stat.IsDir() && !isListed[name] {
			files = append(files, listed{path: name})
		}
	}
	return files
}
