package advice

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/disk"
)

// target is a program or a library, as a build file describes it.
type target interface {
	// forIncludes and forLibraries name the setting that takes such flags, and where it is.
	forIncludes() string
	forLibraries() string
	// includeFlag and libraryFlag spell a directory or a library of the workspace for that setting.
	includeFlag(dir string) string
	libraryFlag(file string) string
	// links returns the words that name what it links.
	links() []word
}

var (
	cmakeObject = regexp.MustCompile(`^(.*)/CMakeFiles/([^/]+)\.dir/`)
	mesonObject = regexp.MustCompile(`^(.*)/([^/]+)\.p/`)
)

// targetOf returns the target that a command works for.
func (a *adviser) targetOf(c command) target {
	for _, file := range append([]string{c.output}, c.inputs...) {
		if m := cmakeObject.FindStringSubmatch(file); m != nil {
			return cmakeTarget{a, m[2], a.sourceDirOf(m[1]) + "/CMakeLists.txt"}
		} else if m := mesonObject.FindStringSubmatch(file); m != nil {
			return plainTarget{a, c.dir, productName(m[2]) + " in " + a.short(a.sourceDirOf(m[1])+"/meson.build")}
		}
	}
	if c.dir == "" {
		return recipeTarget{a}
	} else if file := a.sourceDirOf(c.dir) + "/Makefile.am"; a.isDelivered(file) {
		return a.automakeTargetOf(c, file)
	}
	where := "the makefile"
	for _, name := range []string{"GNUmakefile", "Makefile", "makefile", "Makefile.in"} {
		if file := a.sourceDirOf(c.dir) + "/" + name; a.isDelivered(file) {
			where = a.short(file)
			break
		}
	}
	return plainTarget{a, c.dir, path.Base(c.output) + " in " + where}
}

// recipeTarget stands for a command that is not known, as those of configure are not.
type recipeTarget struct{ a *adviser }

func (recipeTarget) forIncludes() string              { return "CPPFLAGS, under env in the recipe" }
func (recipeTarget) forLibraries() string             { return "LDFLAGS, under env in the recipe" }
func (t recipeTarget) includeFlag(dir string) string  { return "-I$KILN_SOURCE/" + t.a.short(dir) }
func (t recipeTarget) libraryFlag(file string) string { return t.a.short(file) }
func (recipeTarget) links() []word                    { return nil }

// plainTarget is one whose build file is not looked into.
type plainTarget struct {
	a         *adviser
	dir, name string
}

func (t plainTarget) forIncludes() string           { return "the compiler's flags for " + t.name }
func (t plainTarget) forLibraries() string          { return "the link of " + t.name }
func (t plainTarget) includeFlag(dir string) string { return "-I" + t.libraryFlag(dir) }
func (plainTarget) links() []word                   { return nil }

func (t plainTarget) libraryFlag(file string) string {
	relative, _ := filepath.Rel(t.dir, file) // Both are absolute.
	return relative
}

type cmakeTarget struct {
	a          *adviser
	name, file string
}

func (t cmakeTarget) forIncludes() string  { return t.command("target_include_directories") }
func (t cmakeTarget) forLibraries() string { return t.command("target_link_libraries") }

func (t cmakeTarget) command(name string) string {
	at := location{file: t.a.short(t.file)}
	if found := slices.Concat(t.statements(name), t.statements("add_library"), t.statements("add_executable")); len(found) > 0 {
		at = found[0].at
	}
	return fmt.Sprintf("%s(%s) in %s", name, t.name, at)
}

func (t cmakeTarget) statements(command string) []statement {
	return slices.DeleteFunc(slices.Clone(t.a.buildFile(t.file).statements), func(s statement) bool {
		return !strings.EqualFold(s.head, command) || len(s.words) == 0 || s.words[0].text != t.name
	})
}

func (t cmakeTarget) includeFlag(dir string) string {
	if disk.Within(dir, t.a.Build) && t.a.Build != t.a.Source {
		return path.Join("${CMAKE_BINARY_DIR}", dir[len(t.a.Build):])
	}
	return path.Join("${CMAKE_SOURCE_DIR}", t.a.short(dir))
}

func (t cmakeTarget) libraryFlag(file string) string {
	if other, isKnown := t.a.targetOf(t.a.commandOf(file)).(cmakeTarget); isKnown {
		return other.name
	}
	return libraryName(file)
}

func (t cmakeTarget) links() (words []word) {
	for _, s := range slices.Concat(t.statements("target_link_libraries"), t.statements("target_link_options")) {
		words = append(words, s.words[1:]...)
	}
	return words
}

type automakeTarget struct {
	a *adviser
	// prefix starts the names of its variables, as "libz_la" does. dir is where make runs.
	prefix, dir, path string
	file              *buildFile
}

var notInVariable = regexp.MustCompile(`[^\w@]`)

func (a *adviser) automakeTargetOf(c command, file string) automakeTarget {
	t := automakeTarget{a: a, dir: c.dir, path: a.short(file), file: a.withIncludes(file)}
	if c.isLink {
		name, _ := filepath.Rel(c.dir, strings.Replace(c.output, "/.libs/", "/", 1))
		if strings.Contains(name, ".so") {
			name = path.Join(path.Dir(name), productName(name)+".la")
		}
		t.prefix = notInVariable.ReplaceAllString(name, "_")
		return t
	}
	for _, s := range t.file.statements {
		prefix, listsSources := strings.CutSuffix(s.head, "_SOURCES")
		prefix = strings.TrimPrefix(strings.TrimPrefix(prefix, "nodist_"), "dist_")
		// An object's name starts with the prefix only if its target has flags of its own.
		if listsSources && strings.HasPrefix(path.Base(c.output), prefix+"-") {
			t.prefix = prefix
		}
	}
	return t
}

func (t automakeTarget) forIncludes() string {
	return t.variable(t.prefix+"_CPPFLAGS", "AM_CPPFLAGS", t.prefix+"_CFLAGS", "AM_CFLAGS", "AM_CPPFLAGS")
}

func (t automakeTarget) forLibraries() string { return t.variable(t.linkVariables()...) }

func (t automakeTarget) linkVariables() []string {
	if strings.HasSuffix(t.prefix, "_la") {
		return []string{t.prefix + "_LIBADD"}
	}
	return []string{t.prefix + "_LDADD", "LDADD", t.prefix + "_LDADD"}
}

// variable names the first of the variables that the file sets, or else the last one.
func (t automakeTarget) variable(names ...string) string {
	for _, name := range names {
		if found := t.file.assignments(name); len(found) > 0 {
			return name + " in " + found[0].at.String()
		}
	}
	sources := append(t.file.assignments(t.prefix+"_SOURCES"), statement{})
	return names[len(names)-1] + " in " + cmp.Or(sources[0].at.file, t.path)
}

func (t automakeTarget) includeFlag(dir string) string {
	if disk.Within(dir, t.a.Build) && !t.a.isDelivered(t.a.sourceDirOf(dir)) || !disk.Within(dir, t.a.Source) {
		return "-I" + path.Join("$(top_builddir)", dir[len(t.a.Build):])
	}
	return "-I" + path.Join("$(top_srcdir)", t.a.short(dir))
}

func (t automakeTarget) libraryFlag(file string) string {
	if dir := path.Dir(file); path.Base(dir) == ".libs" {
		file = path.Dir(dir) + "/lib" + libraryName(file) + ".la"
	}
	return path.Join("$(top_builddir)", strings.TrimPrefix(file, t.a.Build))
}

func (t automakeTarget) links() (words []word) {
	for _, name := range t.linkVariables() {
		for _, s := range t.file.assignments(name) {
			words = append(words, s.words...)
		}
		if len(words) > 0 {
			break
		}
	}
	return words
}
