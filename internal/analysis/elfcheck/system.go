package elfcheck

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/rootfs"
)

// SystemLibraryDirs returns the directories that a system's loader searches by itself.
func SystemLibraryDirs(system rootfs.FS, arch string) (dirs []string) {
	triplet := recipe.Triplet(arch)
	configured := configuredDirs(system, "/etc/ld.so.conf", map[string]bool{})
	for _, dir := range append(configured, "/lib/"+triplet, "/usr/lib/"+triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib") {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func configuredDirs(system rootfs.FS, conf string, seen map[string]bool) (dirs []string) {
	const largest = 1 << 20
	if seen[conf] {
		return nil
	}
	seen[conf] = true
	for line := range strings.Lines(system.Text(conf, largest)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 && words[0] == "include" {
			for _, included := range includedFiles(system, conf, words[1:]) {
				dirs = append(dirs, configuredDirs(system, included, seen)...)
			}
		} else if dir := strings.TrimSpace(line); filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

func includedFiles(system rootfs.FS, conf string, patterns []string) (files []string) {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(conf), pattern)
		}
		files = append(files, system.Glob("/", filepath.Clean(pattern)[1:])...)
	}
	return files
}
