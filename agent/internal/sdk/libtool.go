package sdk

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
)

var archiveSetting = regexp.MustCompile(`(?m)^(\w+)=(?:'(.*)'|(\w*))`)

// archive is a libtool .la file.
type archive struct {
	*relocation
	name, text string
	settings   map[string]string
	hasMoved   bool
}

// dependency is a word of dependency_libs: flag, followed by the path of name if that is in the SDK.
type dependency struct{ flag, name string }

func (l *relocation) readArchive(name string) *archive {
	a := &archive{relocation: l, name: name, text: l.readText(filepath.Join(l.root, name)), settings: map[string]string{}}
	for _, match := range archiveSetting.FindAllStringSubmatch(a.text, -1) {
		a.settings[match[1]] = match[2] + match[3]
	}
	// A libdir like /usr/lib can exist without being the library's.
	libdir := strings.TrimPrefix(a.settings["libdir"], "=")
	files := strings.Fields(a.settings["library_names"] + " " + a.settings["old_library"] + " " + filepath.Base(name))
	a.hasMoved = a.isInstalled() && filepath.IsAbs(libdir) &&
		!slices.ContainsFunc(files, func(file string) bool { return a.host.Files.Exists(filepath.Join(libdir, file)) })
	if a.hasMoved {
		l.learn(libdir, filepath.Dir(name))
	}
	return a
}

func (a *archive) isInstalled() bool { return a.settings["installed"] == "yes" }

func (a *archive) judge() staleFile {
	file := staleFile{name: a.name, original: a.text}
	if !a.isInstalled() {
		return file
	}
	if a.hasMoved {
		file.stalePaths = append(file.stalePaths, a.settings["libdir"])
	}
	var dependencies []dependency
	for word := range strings.FieldsSeq(a.settings["dependency_libs"]) {
		replacement, isStale := a.correct(word)
		dependencies = append(dependencies, replacement...)
		if isStale {
			file.stalePaths = append(file.stalePaths, word)
		} else if len(replacement) == 0 {
			file.lostDirs = append(file.lostDirs, word)
		}
	}
	file.corrected = func(home string) string { return a.rewrite(dependencies, home) }
	return file
}

// correct returns the replacement for a word of dependency_libs on this node. A directory that no longer exists is dropped.
func (a *archive) correct(word string) (_ []dependency, isStale bool) {
	if flag := word[:min(len(word), 2)]; flag == "-L" || flag == "-R" {
		if dir := strings.TrimPrefix(word[2:], "="); a.isGone(dir) {
			if name, found := a.locate(dir); found {
				return []dependency{{flag, name}}, true
			}
			return nil, false
		}
	} else if path := strings.TrimPrefix(word, "="); a.isGone(path) {
		if name, found := a.locateFile(path, a.name); found {
			return []dependency{{"", name}}, true
		} else if filepath.Ext(path) == ".la" {
			return a.withoutArchive(strings.TrimSuffix(path, ".la")), true
		}
	}
	return []dependency{{flag: word}}, false
}

// withoutArchive replaces a missing .la file with its library.
// If the library is missing too, a shared library drops the dependency: it records its own needs, and naming a
// library that is not installed would fail the link.
func (a *archive) withoutArchive(stem string) []dependency {
	link := dependency{flag: "-l" + strings.TrimPrefix(filepath.Base(stem), "lib")}
	if a.host.Files.Exists(stem + ".so") {
		return []dependency{{flag: "-L" + filepath.Dir(stem)}, link}
	}
	if name, found := a.locateFile(stem+".so", a.name); found {
		return []dependency{{"-L", filepath.Dir(name)}, link}
	}
	inSystem := slices.ContainsFunc(elfcheck.SystemLibraryDirs(a.host.Files, a.host.Arch), func(dir string) bool {
		// The linker, unlike the loader, searches only the directories that come with the system.
		isLinkersToo := slices.Contains(libraryDirs(a.host.Arch), strings.TrimPrefix(strings.TrimPrefix(dir, "/usr"), "/"))
		return isLinkersToo && a.host.Files.Exists(filepath.Join(dir, filepath.Base(stem)+".so"))
	})
	if inSystem || a.settings["library_names"] == "" {
		return []dependency{link}
	}
	return nil
}

// rewrite names libraries by the SDK's own path even for a shadow, since libtool makes run paths of them.
func (a *archive) rewrite(dependencies []dependency, home string) string {
	var words strings.Builder
	for _, d := range dependencies {
		words.WriteString(" " + d.flag)
		if filepath.Ext(d.name) == ".la" {
			words.WriteString(filepath.Join(home, d.name))
		} else if d.name != "" {
			words.WriteString(a.full(d.name))
		}
	}
	return archiveSetting.ReplaceAllStringFunc(a.text, func(line string) string {
		switch key, _, _ := strings.Cut(line, "="); {
		case key == "dependency_libs":
			return key + "=" + quoted(words.String())
		case key == "libdir" && a.hasMoved:
			return key + "=" + quoted(a.full(filepath.Dir(a.name)))
		}
		return line
	})
}

// quoted always quotes: libtool reads a .la file with sed as well as with the shell.
func quoted(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }
