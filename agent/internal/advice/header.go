package advice

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
)

func (q *inquiry) findHeader() remedy {
	name := q.GetSubject()
	if isFortran(cmp.Or(q.Unit, q.GetFile())) && (path.Ext(name) == ".mod" || path.Ext(name) == "") {
		return q.findModule(strings.ToLower(strings.TrimSuffix(name, ".mod")))
	} else if path.IsAbs(name) || strings.Contains(name, "..") {
		return remedy{}
	}
	return firstOf(
		func() remedy { return q.headerInWorkspace(name) },
		func() remedy { return q.headerNotGenerated(name) },
		func() remedy { return q.headerOutside(name) },
		func() remedy { return q.headerMisnamed(name) },
		func() remedy { return q.findPackage(name, "/usr/include*/"+name) },
		func() remedy { return q.headerMisspelled(name) },
		func() remedy { return q.headerNotSent(name) })
}

// headerNotSent is for a header that is included as the project's own.
func (q *inquiry) headerNotSent(name string) remedy {
	if !slices.ContainsFunc(q.GetEvidence(), func(line string) bool { return strings.Contains(line, `"`+name+`"`) }) {
		return remedy{}
	}
	return advise("The tree that was sent has no %s, which %s includes. If it is yours, check that it has not been renamed, and that git does not ignore it. "+
		"Otherwise install its package, or add its directory with -I.", name, q.place())
}

// unit returns the source that failed to compile, as far as it is known.
func (q *inquiry) unit() string {
	if len(q.command.sources) > 0 {
		return q.command.sources[0]
	}
	return path.Join(q.Source, q.GetFile())
}

func (q *inquiry) headerInWorkspace(name string) remedy {
	files := nearestTo(q.unit(), q.filesNamed(name))
	if len(files) == 0 {
		return remedy{}
	}
	t, searched := q.targetOf(q.command), append(slices.Clip(q.command.includeDirs), path.Dir(q.unit()))
	var flags, dirs []string
	for _, file := range files[:min(len(files), mostChoices)] {
		dir := strings.TrimSuffix(file, "/"+name)
		if slices.Contains(searched, dir) && !q.isDelivered(file) {
			return q.dependOn(q.short(file), "was made only after the compiler had looked for it")
		} else if slices.Contains(searched, dir) {
			return remedy{}
		}
		if r := q.overridden(dir); r.text != "" {
			return r
		}
		flags, dirs = append(flags, t.includeFlag(dir)), append(dirs, q.short(dir))
	}
	if len(files) > 1 {
		return advise("The tree has several files named %s, and the compiler looks at none. Add the one that is meant to %s: %s.",
			name, t.forIncludes(), strings.Join(flags, " or ")).about(dirs...)
	}
	return advise("The tree has %s, and the compiler does not look there. Add %s to %s.", q.short(files[0]), flags[0], t.forIncludes()).about(dirs...)
}

// overridden is for a directory that a makefile's variable has, if the recipe gives make another value for that variable.
func (q *inquiry) overridden(dir string) remedy {
	for _, m := range q.mentions(func(text string) bool {
		return strings.HasPrefix(text, "-I") && path.Base(text[len("-I"):]) == path.Base(dir)
	}) {
		if slices.ContainsFunc(q.MakeArgs, func(arg string) bool { return strings.HasPrefix(arg, m.in.head+"=") }) {
			return advise("%s has %s in %s, and the recipe's make: replaces that variable. Add the flag there too, or write override %[3]s += in the makefile.",
				m.at, m.text, m.in.head).about(q.short(dir))
		}
	}
	return remedy{}
}

// mostChoices is how many equally likely answers a remedy lists.
const mostChoices = 3

// ruleFor returns where a build file says how to make a file.
func (a *adviser) ruleFor(name string) (location, bool) {
	base := path.Base(name)
	for _, m := range a.mentions(func(text string) bool { return path.Base(strings.TrimSuffix(text, ":")) == base }) {
		i := slices.Index(m.in.words, m.word)
		isOutput := i > 0 && m.in.words[i-1].text == "OUTPUT"
		isTarget := m.in.head == "" && (strings.HasSuffix(m.text, ":") || i+1 < len(m.in.words) && m.in.words[i+1].text == ":")
		if isOutput || isTarget {
			return m.at, true
		}
	}
	return location{}, false
}

func (q *inquiry) headerNotGenerated(name string) remedy {
	if _, hasRule := q.ruleFor(name); hasRule {
		return q.dependOn(name, "had not been made yet")
	}
	if templates := q.filesNamed(name + ".in"); len(templates) > 0 {
		return advise("%s is made from %s, and nothing has made it. Name it in AC_CONFIG_FILES or AC_CONFIG_HEADERS, or in CMake's configure_file.",
			name, q.short(templates[0])).about(name)
	}
	return remedy{}
}

// dependOn is the remedy for a file that the build makes, and that the failed target does not wait for.
func (q *inquiry) dependOn(file, state string) remedy {
	rule := ""
	if at, hasRule := q.ruleFor(file); hasRule {
		rule = ", by the rule at " + at.String() + ","
	}
	change := fmt.Sprintf("Make %s depend on it.", cmp.Or(q.Target, "the target that needs it"))
	switch t := q.targetOf(q.command).(type) {
	case automakeTarget:
		if !q.command.isLink && path.Ext(file) != ".mod" {
			change = fmt.Sprintf("Add it to %s.", t.variable("BUILT_SOURCES"))
		} else {
			change = fmt.Sprintf("In %s, make %s depend on it.", t.path, q.Target)
		}
	case cmakeTarget:
		change = fmt.Sprintf("Add it to the sources of %s in %s, or use add_dependencies.", t.name, q.short(t.file))
	case plainTarget:
		change = fmt.Sprintf("Add it to the prerequisites of %s.", t.name)
	}
	return advise("The build makes %s%s but it %s. %s", file, rule, state, change).about(path.Base(file))
}

func (q *inquiry) headerOutside(name string) remedy {
	dir := q.firstWith(q.outsideIncludeDirs(), name)
	r := q.reachOf(dir)
	switch isInSDK := r.owner != dir; {
	case dir == "" || slices.Contains(q.command.includeDirs, dir):
		return remedy{}
	case !isInSDK && isOfMPI(name):
		return q.useMPIWrapper(name)
	case !isInSDK && !strings.Contains(name, "/") && !isNamedAfter(name, dir): // Many packages have a config.h or a types.h.
		return remedy{}
	}
	return advise("%s%s is in %s. %sAdd -I%s to %s.", q.staleDirs(q.command.includeDirs), name, r.owner, r.first, r.path, q.targetOf(q.command).forIncludes()).about(dir)
}

// isNamedAfter reports whether a header's name starts like a part of its directory, as Python.h does in /usr/include/python3.11.
func isNamedAfter(header, dir string) bool {
	const letters = 3
	start := strings.ToLower(strings.TrimPrefix(stem(header), "lib"))
	return strings.Contains(strings.ToLower(strings.NewReplacer("/usr/", "/", "/include", "/", "/local/", "/").Replace(dir)), start[:min(len(start), letters)])
}

// headerMisnamed finds a header of the tree that has been moved, or whose name differs in case.
func (q *inquiry) headerMisnamed(name string) remedy {
	top, _, hasDir := strings.Cut(name, "/")
	isOwn := !hasDir || slices.ContainsFunc(q.listed().all, func(file string) bool { return strings.Contains(q.short(file), top+"/") })
	files := q.filesWhere(func(file string) bool {
		return strings.EqualFold(path.Base(file), path.Base(name)) && q.isDelivered(file)
	})
	if len(files) > 1 && hasDir {
		files = slices.DeleteFunc(files, func(file string) bool { return !strings.Contains(file, "/"+top+"/") })
	}
	if !isOwn || len(files) != 1 || strings.HasSuffix(files[0], "/"+name) {
		return remedy{}
	}
	return advise("Nothing has %s, but the tree has %s. If that is meant, correct the #include at %s.", name, q.short(files[0]), q.place()).about(path.Base(name))
}

// headerMisspelled finds a header with nearly the name, where the compiler looks in the workspace.
func (q *inquiry) headerMisspelled(name string) remedy {
	dirs, files := append(slices.Clip(q.command.includeDirs), path.Dir(path.Join(q.Source, q.GetFile()))), map[string]string{}
	for _, file := range q.filesWhere(func(file string) bool { return path.Ext(file) == path.Ext(name) }) {
		if slices.ContainsFunc(dirs, func(dir string) bool { return path.Dir(file) == path.Join(dir, path.Dir(name)) }) {
			files[stem(file)] = file
		}
	}
	near := files[nearest(stem(name), files, typoIn(stem(name)))]
	if near == "" {
		return remedy{}
	}
	return advise("Nothing on this node has %s, but the tree has %s. If that is meant, correct the #include at %s.", name, q.short(near), q.place()).about(path.Base(near))
}

// place returns where the finding is.
func (q *inquiry) place() location { return location{cmp.Or(q.GetFile(), q.Unit), int(q.GetLine())} }

var moduleStart = regexp.MustCompile(`(?im)^[ \t]*module[ \t]+(\w+)[ \t]*(?:!.*)?\r?$`)

// findModule looks for a Fortran module.
func (q *inquiry) findModule(name string) remedy {
	sources := map[string]string{}
	for _, file := range q.filesWhere(func(file string) bool { return isFortran(file) && q.isDelivered(file) && q.ctx.Err() == nil }) {
		for _, m := range moduleStart.FindAllStringSubmatch(q.text(file), -1) {
			sources[strings.ToLower(m[1])] = file
		}
	}
	source, near := sources[name], nearest(name, sources, typoIn(name))
	isSearched := func(file string) bool {
		return path.Dir(file) == q.command.dir || path.Dir(file) == path.Dir(q.unit()) || slices.Contains(q.command.includeDirs, path.Dir(file))
	}
	if made := q.filesNamed(name + ".mod"); len(made) > 0 && !slices.ContainsFunc(made, isSearched) {
		return q.headerInWorkspace(name + ".mod")
	} else if source != "" {
		return firstOf(func() remedy { return q.addSource(source, "the module "+name) }, func() remedy { return q.compileFirst(source, name) })
	} else if r := q.headerOutside(name + ".mod"); r.text != "" || near == "" {
		return r
	}
	return advise("Nothing here has the module %s, which %s uses. %s has the module %s. If that is meant, give both one name.", name, q.place(), q.short(sources[near]), near).about(near)
}

// compileFirst is for a module whose source is in the build. Only CMake and Meson find the order of Fortran sources by themselves.
func (q *inquiry) compileFirst(source, module string) remedy {
	change := fmt.Sprintf("Add the library that has it to %s.", q.targetOf(q.command).forLibraries())
	if q.System != recipe.CMake && q.System != recipe.Meson {
		extension := cmp.Or(path.Ext(q.Target), ".o")
		change = fmt.Sprintf("Add a rule to the makefile that says so: %s%s: %s%[2]s", stem(q.place().file), extension, stem(source))
	}
	return advise("%s has the module %s, and must be compiled before %s. %s", q.short(source), module, q.place().file, change).about(path.Base(source))
}

var undeclaredFunction = regexp.MustCompile(`implicit declaration of function|call to undeclared function`)

// findDeclaration finds the header of a function that is called without one.
func (q *inquiry) findDeclaration() remedy {
	name := q.GetSubject()
	if !slices.ContainsFunc(q.GetEvidence(), undeclaredFunction.MatchString) {
		return remedy{}
	}
	declared := q.declaredNames()
	if headers := nearestTo(q.unit(), declared[name]); len(headers) == 1 {
		return advise("%s declares %s. Include it in %s. If it is included, see which #if leaves the declaration out.",
			q.short(headers[0]), name, q.place().file).about(path.Base(headers[0]))
	} else if near := nearest(name, declared, typoIn(name)); len(headers) == 0 && near != "" {
		return advise("No header of the tree declares %s, and %s has %s. If that is meant, correct the call at %s. Otherwise: %s",
			name, q.short(declared[near][0]), near, q.place(), q.GetRemedy()).about(near)
	}
	return remedy{}
}
