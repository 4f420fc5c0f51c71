package elfcheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
)

// SystemLibraryDirs returns the directories that the loader of the system under root searches by itself.
func SystemLibraryDirs(root, arch string) []string {
	dirs := configuredDirs(root, "/etc/ld.so.conf", map[string]bool{})
	triplet := recipe.Triplet(arch)
	dirs = append(dirs, "/lib/"+triplet, "/usr/lib/"+triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib")
	var rooted []string
	for _, dir := range dirs {
		dir = filepath.Join(root, dir)
		if !slices.Contains(rooted, dir) {
			rooted = append(rooted, dir)
		}
	}
	return rooted
}

func configuredDirs(root, conf string, seen map[string]bool) (dirs []string) {
	if seen[conf] {
		return nil
	}
	seen[conf] = true
	text, _ := os.ReadFile(filepath.Join(root, conf)) // Not every system has one.
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 && words[0] == "include" {
			for _, included := range includedFiles(root, conf, words[1:]) {
				dirs = append(dirs, configuredDirs(root, included, seen)...)
			}
		} else if dir := strings.TrimSpace(line); filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func includedFiles(root, conf string, patterns []string) (files []string) {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(conf), pattern)
		}
		matches, _ := fs.Glob(os.DirFS(root), filepath.Clean(pattern)[1:])
		for _, match := range matches {
			files = append(files, "/"+match)
		}
	}
	return files
}
