package inspect

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

// libraryDirs returns where libraries may be, by the paths that the job's arguments, its environment and texts name.
func (in *Inspector) libraryDirs(texts []string) []string {
	var dirs []string
	seen := map[string]bool{}
	add := func(dir string) {
		if !seen[dir] && in.Env.Files.IsDir(dir) && !in.Env.IsAccountedFor(dir) {
			dirs = append(dirs, dir)
		}
		seen[dir] = true
	}
	multiarch := "/lib/" + recipe.Triplet(in.Env.Machine.GetArch())
	words := slices.Concat([]string{in.Env.Vars["LD_LIBRARY_PATH"]}, in.Env.Commands.ConfigureArgs, in.Env.Commands.MakeArgs, in.Env.Vars.List(), texts)
	for _, named := range probe.NamedPaths(words) {
		if name := filepath.Base(named); name == "pkgconfig" || name == "bin" || !in.Env.Files.IsDir(named) {
			named = filepath.Dir(named)
		}
		// The audit knows the system's own directories, and in which order they count.
		if named == "/" || named == "/usr" || named == "/usr/local" {
			continue
		}
		for _, below := range []string{"", "/lib", "/lib64", multiarch} {
			add(named + below)
		}
	}
	return dirs
}

// buildFiles returns the paths in the files in which a build keeps its link lines.
func (in *Inspector) buildFiles() []string {
	const largest = 16 << 20
	texts := in.madeTexts(func(path string, size int64) bool {
		return size <= largest && slices.Contains([]string{"config.status", "CMakeCache.txt", "link.txt", "build.ninja"}, filepath.Base(path))
	})
	var files []string
	for _, name := range []string{"Makefile", "makefile", "GNUmakefile", "config.mk"} {
		files = append(files, in.Workspace.Source()+"/"+name)
	}
	for _, dir := range filepath.SplitList(in.Env.Vars["PKG_CONFIG_PATH"]) {
		if filepath.IsAbs(dir) && !in.Env.IsAccountedFor(dir) {
			for _, file := range in.Env.Files.Glob(dir, "*.pc") {
				texts = append(texts, in.Env.Files.Text(file, largest))
			}
		}
	}
	for _, file := range files {
		text, _ := disk.ReadSmall(file, largest) // Without it, the audit says what it could not find.
		texts = append(texts, string(text))
	}
	for i, text := range texts {
		texts[i] = strings.Join(probe.NamedPaths([]string{text}), " ")
	}
	return texts
}
