package main

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
)

// A kind is one way to break a build.
type kind struct {
	name   string
	faults func(*tree) []fault
}

// Each pattern's group is the text that is changed. None matches in a comment of a build file.
var (
	listedSource = regexp.MustCompile(`(?m)^(?:[^#\n]*[\s(])?([\w${}/.-]+\.(?:c|[fF]90))(?:[\s)]|$)`)
	includePath  = regexp.MustCompile(`(?m)^[^#\n]*(-I\S*[^\s\\])|include_directories\((?:[^()]*\s)?([\w${}/]*(?:src|include)[\w${}/]*)[\s)]`)
	outsideLib   = regexp.MustCompile(`(?m)^[^#\n]*\s(-l\w+|\$\(\w+_LIBS?\))|(?i:librar[^()#\n]*\s)(pthread|dl|rt|m|util)[\s)]`)
	libraryFlag  = regexp.MustCompile(`(?m)^[^#\n]*\s(-l\w+)|(?i:librar[^()#\n]*\s)(pthread|dl|rt|m|util)[\s)]`)
	ownLibrary   = regexp.MustCompile(`(?m)(?:LDADD|LIBADD)\s*\+?=(?:[^\n]*\\\n)*?[^#\n]*?([\w$()/.-]*lib[\w-]+\.la)\b|target_link_libraries\(\s*\S+\s+(?:[A-Z]+\s+)?([\w${}-]+)[\s)]`)
	compilerFlag = regexp.MustCompile(`(?m)^(\w+_CFLAGS\s*=|add_(?:executable|library)\()`)
	cDefinition  = regexp.MustCompile(`(?m)^((?:int|void|\w+_t) \*?\w+)\([^;{}]*\)\s*\{`)
	cCall        = regexp.MustCompile(`(?m)^\s+(?:\w+ = )?([a-z]+_\w{6,})\(.*;$`)
	ownInclude   = regexp.MustCompile(`(?m)^(#include "[\w/.-]+\.h")`)
	sdkHome      = regexp.MustCompile(`(\$\{\w+_HOME\})`)
	moduleUse    = regexp.MustCompile(`(?mi)^\s*use\s+(\w+)`)
	moduleStart  = regexp.MustCompile(`(?mi)^\s*module\s+(\w+)\s*$`)
)

var kinds = []kind{
	{"a source dropped", inBuildFiles(listedSource, drop)},
	{"a source misspelled", inBuildFiles(listedSource, misspell)},
	{"an include path dropped", inBuildFiles(includePath, drop)},
	{"an include path misspelled", inBuildFiles(includePath, func(word string) string { return word + "x" })},
	{"a library dropped", inBuildFiles(outsideLib, drop)},
	{"a library misspelled", inBuildFiles(libraryFlag, func(word string) string { return word + "x" })},
	{"a dependency dropped", inBuildFiles(ownLibrary, drop)},
	{"a dependency misspelled", inBuildFiles(ownLibrary, misspell)},
	{"an unknown flag", inBuildFiles(compilerFlag, addUnknownFlag)},
	{"a definition renamed", inSources(cDefinition, func(head string) string { return head + "2" })},
	{"a definition made static", inSources(cDefinition, func(head string) string { return "static " + head })},
	{"a call misspelled", inSources(cCall, misspell)},
	{"an #include dropped", inSources(ownInclude, drop)},
	{"an #include misspelled", inSources(ownInclude, misspell)},
	{"a module misspelled", inSources(moduleUse, misspell)},
	{"a module renamed", renameModules},
	{"a source removed", removeSources},
	{"a source renamed", renameSources},
	{"a header moved", moveHeaders},
	{"a function defined twice", defineTwice},
	{"an SDK moved", moveSDKs},
}

func drop(string) string { return "" }

// misspell leaves out the last letter before an extension.
func misspell(word string) string {
	end := len(strings.TrimRight(strings.TrimSuffix(word, path.Ext(word)), "}"))
	return word[:end-1] + word[end:]
}

func addUnknownFlag(start string) string {
	if strings.HasSuffix(start, "(") {
		return "add_compile_options(-fno-such-option)\n" + start
	}
	return start + " -fno-such-option"
}

// eachMatch calls visit with the span of the group that has matched.
func eachMatch(pattern *regexp.Regexp, text string, visit func(start, end int)) {
	for _, spans := range pattern.FindAllStringSubmatchIndex(text, -1) {
		spans = slices.DeleteFunc(spans[2:], func(at int) bool { return at < 0 })
		visit(spans[0], spans[1])
	}
}

func (t *tree) edit(file string, start, end int, change func(string) string) map[string]*string {
	text := t.texts[file]
	return map[string]*string{file: new(text[:start] + change(text[start:end]) + text[end:])}
}

// inBuildFiles changes words of the build files that have a compiled source beside or below them.
func inBuildFiles(pattern *regexp.Regexp, change func(string) string) func(*tree) []fault {
	return func(t *tree) (faults []fault) {
		for _, file := range t.files(isBuildFile) {
			if !slices.ContainsFunc(t.compiled, func(source string) bool {
				return path.Dir(file) == "." || strings.HasPrefix(source, path.Dir(file)+"/")
			}) {
				continue
			}
			eachMatch(pattern, t.texts[file], func(start, end int) {
				word := t.texts[file][start:end]
				isCompiled := slices.ContainsFunc(t.compiled, func(source string) bool { return path.Base(source) == path.Base(word) })
				if pattern != listedSource || isCompiled {
					faults = append(faults, fault{t.edit(file, start, end, change), answersFor(file, word)})
				}
			})
		}
		return faults
	}
}

// answersFor counts a word as an answer if it is long enough not to be there by chance.
func answersFor(file, word string) []string {
	if isC(word) || isFortran(word) || path.Ext(word) == ".la" {
		return []string{file, path.Base(word)}
	} else if strings.HasPrefix(word, "-") {
		return []string{file, word + " "}
	}
	return []string{file}
}

func inSources(pattern *regexp.Regexp, change func(string) string) func(*tree) []fault {
	return func(t *tree) (faults []fault) {
		for _, file := range t.compiled {
			eachMatch(pattern, t.texts[file], func(start, end int) { faults = append(faults, fault{t.edit(file, start, end, change), []string{file}}) })
		}
		return faults
	}
}

func renameModules(t *tree) (faults []fault) {
	for _, file := range t.compiled {
		if m := moduleStart.FindStringSubmatch(t.texts[file]); m != nil && isFortran(file) {
			text := regexp.MustCompile(`(?i)(module\s+`+m[1]+`)\b`).ReplaceAllString(t.texts[file], "${1}2")
			faults = append(faults, fault{map[string]*string{file: &text}, []string{file}})
		}
	}
	return faults
}

func removeSources(t *tree) (faults []fault) {
	for _, file := range t.compiled {
		faults = append(faults, fault{map[string]*string{file: nil}, []string{path.Base(file)}})
	}
	return faults
}

func renameSources(t *tree) (faults []fault) {
	for _, file := range t.compiled {
		faults = append(faults, t.move(file, strings.TrimSuffix(file, path.Ext(file))+"2"+path.Ext(file)))
	}
	return faults
}

func moveHeaders(t *tree) (faults []fault) {
	for _, file := range t.files(func(name string) bool { return path.Ext(name) == ".h" }) {
		if slices.ContainsFunc(t.compiled, func(source string) bool {
			return path.Dir(source) == path.Dir(file) && strings.Contains(t.texts[source], path.Base(file))
		}) {
			faults = append(faults, t.move(file, path.Join(path.Dir(file), "moved", path.Base(file))))
		}
	}
	return faults
}

// moveSDKs has the recipe name a directory where an SDK is no longer.
func moveSDKs(t *tree) (faults []fault) {
	const oldPlace = "/usr/local/sdk-1.0"
	eachMatch(sdkHome, t.texts[recipe.FileName], func(start, end int) {
		texts := t.edit(recipe.FileName, start, end, func(string) string { return oldPlace })
		faults = append(faults, fault{texts, []string{oldPlace, t.texts[recipe.FileName][start:end]}})
	})
	return faults
}

func (t *tree) move(from, to string) fault {
	return fault{map[string]*string{from: nil, to: new(t.texts[from])}, []string{to}}
}

// defineTwice gives a source one more function, whose symbol the next source in its directory has.
func defineTwice(t *tree) (faults []fault) {
	for i := 1; i < len(t.compiled); i++ {
		file, other := t.compiled[i-1], t.compiled[i]
		if m := cDefinition.FindStringSubmatch(t.texts[other]); m != nil && path.Dir(file) == path.Dir(other) {
			name := m[1][strings.LastIndexAny(m[1], " *")+1:]
			text := t.texts[file] + "\nvoid twin(void) __asm__(\"" + name + "\");\nvoid twin(void) {}\n"
			faults = append(faults, fault{map[string]*string{file: &text}, []string{file}})
		}
	}
	return faults
}
