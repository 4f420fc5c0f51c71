package advice

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

// buildFile is a Makefile, a CMakeLists.txt or the like, as a list of statements.
type buildFile struct{ statements []statement }

// statement is an assignment or a rule of a makefile, or a command of CMake or Meson, with the lines that continue it.
type statement struct {
	// head is the variable or the command. It is "" for any other statement.
	head  string
	words []word
	at    location
}

type word struct {
	text string
	at   location
}

var (
	assignment  = regexp.MustCompile(`^ *([\w.]+)\s*[+:?]?=(.*)`)
	commandCall = regexp.MustCompile(`^\s*(?:\w+\s*=\s*)?(\w+)\s*\((.*)`)
)

func isMakefile(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(strings.ToLower(name), "makefile") && path.Ext(name) != ".in" || name == "GNUmakefile" || path.Ext(name) == ".am" || path.Ext(name) == ".mk"
}

func (a *adviser) isBuildFile(file string) bool {
	switch a.System {
	case buildsystem.CMake:
		return path.Base(file) == "CMakeLists.txt" || path.Ext(file) == ".cmake"
	case buildsystem.Meson:
		return path.Base(file) == "meson.build"
	}
	return isMakefile(file)
}

// buildFile reads a file once. It has no statements if it does not exist.
func (a *adviser) buildFile(file string) *buildFile {
	if a.buildFiles[file] == nil {
		a.buildFiles[file] = parseBuildFile(a.short(file), a.text(file))
	}
	return a.buildFiles[file]
}

func parseBuildFile(name, text string) *buildFile {
	f, forMake, depth, continues := &buildFile{}, isMakefile(name), 0, false
	for i, line := range strings.Split(text, "\n") {
		at := location{name, i + 1}
		line, _, _ = strings.Cut(strings.TrimRight(line, "\r"), "#")
		rest := line
		if !continues {
			pattern := commandCall
			if forMake {
				pattern = assignment
			}
			f.statements = append(f.statements, statement{at: at})
			if m := pattern.FindStringSubmatch(line); m != nil {
				f.statements[len(f.statements)-1].head, rest = m[1], m[2]
			}
		}
		depth = max(0, depth+strings.Count(line, "(")-strings.Count(line, ")"))
		continues = forMake && strings.HasSuffix(line, `\`) || !forMake && depth > 0
		separators, s := " \t\\\"',[]()", &f.statements[len(f.statements)-1]
		if forMake {
			separators = " \t\\\"'"
		}
		for _, text := range strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			s.words = append(s.words, word{text, at})
		}
	}
	return f
}

// assignments returns the statements that set a variable or add to it.
func (f *buildFile) assignments(name string) (found []statement) {
	for _, s := range f.statements {
		if s.head == name {
			found = append(found, s)
		}
	}
	return found
}

var variableUse = regexp.MustCompile(`\$[({](\w+)[)}]`)

// expand replaces the plain variables in a text of a makefile, as far as the file sets them.
func (f *buildFile) expand(text string) string {
	const deepest, longest = 8, 1 << 20
	for range deepest {
		size := len(text)
		text = variableUse.ReplaceAllStringFunc(text, func(use string) string {
			var value []string
			for _, s := range f.assignments(use[2 : len(use)-1]) {
				for i := 0; i < len(s.words) && size < longest; i++ {
					value, size = append(value, s.words[i].text), size+len(s.words[i].text)
				}
			}
			return strings.Join(value, " ")
		})
	}
	return text
}

// withIncludes returns a makefile of the tree, with the statements of those that it includes.
func (a *adviser) withIncludes(file string) *buildFile {
	const mostFiles = 200
	all, files := &buildFile{}, []string{file}
	for i := 0; i < len(files) && i < mostFiles; i++ {
		for _, s := range a.buildFile(files[i]).statements {
			all.statements = append(all.statements, s)
			if s.head != "" || len(s.words) != 2 || s.words[0].text != "include" {
				continue
			}
			name := strings.NewReplacer("$(top_srcdir)", a.Source, "$(srcdir)", path.Dir(file), "%D%", path.Dir(files[i])).Replace(s.words[1].text)
			if name = absolute(path.Dir(file), name); a.isDelivered(name) && !slices.Contains(files, name) {
				files = append(files, name)
			}
		}
	}
	return all
}

// mention is a word of one of the tree's build files.
type mention struct {
	word
	in statement
}

// mentions returns the words of the tree's build files for which wanted is true.
func (a *adviser) mentions(wanted func(text string) bool) (found []mention) {
	if a.words == nil {
		for _, file := range a.filesWhere(func(file string) bool { return a.isBuildFile(file) && a.isDelivered(file) }) {
			for _, s := range a.buildFile(file).statements {
				for _, w := range s.words {
					a.words = append(a.words, mention{w, s})
				}
			}
		}
	}
	for i := 0; i < len(a.words) && a.ctx.Err() == nil; i++ {
		if wanted(a.words[i].text) {
			found = append(found, a.words[i])
		}
	}
	return found
}

var leadingVariables = regexp.MustCompile(`^(?:.*[)}%]/|\.\.?/)*`)

// mentionsOf returns the words that name a file. A word's path may start from any directory above the file.
func (a *adviser) mentionsOf(file string) []mention {
	base := path.Base(file)
	found := a.mentions(func(text string) bool {
		return strings.HasSuffix(text, base) && strings.HasSuffix("/"+file, "/"+leadingVariables.ReplaceAllString(text, ""))
	})
	// A bare name in another directory's build file is that directory's own file.
	return slices.DeleteFunc(found, func(m mention) bool {
		own := absolute(path.Dir(a.Source+"/"+m.at.file), leadingVariables.ReplaceAllString(m.text, ""))
		return path.IsAbs(file) && own != file && a.exists(own)
	})
}
