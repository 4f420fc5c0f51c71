package recipe

import (
	"cmp"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// marker is a file that indicates a build system, with that system's name.
type marker struct {
	buildsystem.Marker
	system string
}

// markers returns the markers of all build systems, in the order in which Detect tries them.
func markers() []marker {
	var strong, weak []marker
	for _, system := range buildsystem.All {
		for _, m := range system.Markers {
			if m.Weak {
				weak = append(weak, marker{m, system.Name})
			} else {
				strong = append(strong, marker{m, system.Name})
			}
		}
	}
	return append(strong, weak...)
}

// mainFiles returns the files by which users know the build systems.
func mainFiles() []string {
	var files []string
	for _, system := range buildsystem.All {
		for _, m := range system.Markers {
			if m.InErrors {
				files = append(files, m.File)
			}
		}
	}
	return files
}

// noSystemError is the error for a tree in which Detect finds no build system.
func noSystemError() error {
	return &Error{Cause: "the tree has no " + joinWithOr(mainFiles()) + " at its top; name the project's directory, or set system or commands in " + FileName}
}

// Detect finds a tree's build system and its project's name. It uses dirName if the tree states no name.
func Detect(tree fs.FS, dirName string) *kilnv1.Project {
	var system, name string
	for _, m := range markers() {
		if info, err := fs.Stat(tree, m.File); err != nil || !info.Mode().IsRegular() {
			continue
		}
		system = cmp.Or(system, m.system)
		if name == "" && m.ProjectName != nil {
			if match := m.ProjectName.FindSubmatch(readHead(tree, m.File)); match != nil {
				name = string(match[1])
			}
		}
	}
	return &kilnv1.Project{System: system, Name: cmp.Or(asName(expandMacro(tree, name)), asName(dirName), "project")}
}

// expandMacro looks up a name like the project_name_long of Open MPI 4, which m4 would replace.
func expandMacro(tree fs.FS, name string) string {
	if !strings.Contains(name, "_") || !variablePattern.MatchString(name) {
		return name
	}
	definition := regexp.MustCompile(`define\(\[?` + name + `\]?,\s*\[*([^\[\]()]+)`)
	if match := definition.FindSubmatch(readHeads(tree, autoconfSources...)); match != nil {
		return string(match[1])
	}
	return name
}

var autoconfSources = []string{"configure.ac", "*.m4", "config/*.m4", "config/m4/*.m4", "m4/*.m4"}

func readHeads(tree fs.FS, patterns ...string) []byte {
	var text []byte
	for _, pattern := range patterns {
		files, _ := fs.Glob(tree, pattern)
		for _, file := range files {
			text = append(text, readHead(tree, file)...)
		}
	}
	return text
}

// readHead returns the start of a file, or nothing: detection only supplies defaults.
func readHead(tree fs.FS, name string) []byte {
	file, err := tree.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256<<10))
	return head
}

var unfitForName = regexp.MustCompile(`[^\pL\pN_.+-]+`)

// asName makes "open-mpi" of "Open MPI", as autoconf does for a tarball.
func asName(text string) string {
	name := []rune(strings.Trim(unfitForName.ReplaceAllString(strings.ToLower(strings.ToValidUTF8(text, "-")), "-"), ".+-"))
	return string(name[:min(len(name), 100)])
}
