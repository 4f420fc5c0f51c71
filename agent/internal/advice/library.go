package advice

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/spelling"
)

// findLibrary advises on each of the libraries that a link lacks, as far as it finds them.
func (q *inquiry) findLibrary() (all remedy) {
	for _, flag := range q.Names[:min(len(q.Names), mostChoices)] {
		r := firstOf(func() remedy { return q.findNeededLibrary(flag) }, q.findInput)
		if name, isFlag := strings.CutPrefix(flag, "-l"); isFlag {
			r = firstOf(
				func() remedy { return q.libraryInWorkspace(name) },
				func() remedy { return q.libraryNotStatic(name) },
				func() remedy { return q.libraryOutside(name) },
				func() remedy { return q.libraryWithoutLink(name) },
				func() remedy { return q.libraryMisnamed(name) },
				func() remedy { return q.findPackage("lib"+name, "/usr/lib*/lib"+name+".so") },
				func() remedy { return q.libraryAskedFor(name) })
		}
		if r.text == "" && all.text != "" {
			r = advise("lib%s was not found anywhere.", strings.TrimPrefix(flag, "-l"))
		} else if r.text == "" || r.text == all.text {
			break
		}
		all = advise("%s", strings.TrimSpace(all.text+" "+r.text)).about(append(all.leads, r.leads...)...)
	}
	return all
}

// findNeededLibrary is for a library that another one needs. Neither the loader nor the linker looks for that where -L says.
func (q *inquiry) findNeededLibrary(file string) remedy {
	if !strings.Contains(file, ".so") || strings.Contains(file, "/") {
		return remedy{}
	}
	dir := q.firstWith(q.outsideLibraryDirs(), file)
	if dir == "" || slices.Contains(q.systemLibraryDirs(), dir) {
		return remedy{}
	}
	r := q.reachOf(dir)
	return advise("%s is in %s. %sAdd %s to LD_LIBRARY_PATH, under env in the recipe.", file, r.owner, r.first, r.path).about(dir)
}

func (q *inquiry) libraryInWorkspace(name string) remedy {
	files := slices.Concat(q.filesNamed("lib"+name+".so"), q.filesNamed("lib"+name+".a"))
	if len(files) == 0 {
		made := q.mentions(func(text string) bool { return libraryName(strings.TrimSuffix(text, ":")) == name })
		i := slices.IndexFunc(made, func(m mention) bool {
			return strings.HasSuffix(m.in.head, "LIBRARIES") || strings.HasSuffix(m.text, ":")
		})
		if i < 0 {
			return remedy{}
		}
		return advise("The build makes lib%s itself, at %s, and had not yet. Name that file in %s in the place of -l%[1]s, and have its directory built first.",
			name, made[i].at, q.targetOf(q.command).forLibraries()).about("lib" + name)
	} else if slices.Contains(q.command.libDirs, path.Dir(files[0])) {
		return q.dependOn(q.short(files[0]), "was made only after the linker had looked for it")
	}
	t := q.targetOf(q.command)
	return advise("The build has made %s, and the linker does not look there. In %s, write %s in the place of -l%s.",
		q.short(files[0]), t.forLibraries(), t.libraryFlag(files[0]), name).about(q.short(path.Dir(files[0])))
}

func (q *inquiry) libraryNotStatic(name string) remedy {
	dirs := slices.Concat(q.command.libDirs, q.systemLibraryDirs())
	if dir := q.firstWith(dirs, "lib"+name+".so"); dir != "" && q.firstWith(dirs, "lib"+name+".a") == "" {
		return advise("%s has lib%s.so, but no lib%[2]s.a, which a static link needs. Link it without -static, or install the archive.", dir, name).about(name)
	}
	return remedy{}
}

func (q *inquiry) libraryOutside(name string) remedy {
	dir := q.firstWith(q.outsideLibraryDirs(), "lib"+name+".so", "lib"+name+".a")
	if dir == "" || slices.Contains(q.command.libDirs, dir) || slices.Contains(q.systemLibraryDirs(), dir) {
		return remedy{}
	}
	r := q.reachOf(dir)
	return advise("%slib%s is in %s. %sAdd -L%s to %s.", q.staleDirs(q.command.libDirs), name, r.owner, r.first, r.path, q.targetOf(q.command).forLibraries()).about(dir)
}

// libraryWithoutLink finds a library that is installed only for running programs.
func (q *inquiry) libraryWithoutLink(name string) remedy {
	for _, dir := range q.outsideLibraryDirs() {
		if files := q.Files.Glob(dir, "lib"+name+".so.*"); len(files) > 0 && q.exists(files[0]) {
			return firstOf(func() remedy { return q.findPackage("lib"+name+".so", "/usr/lib*/lib"+name+".so") }, func() remedy {
				return advise("%s is installed, but not lib%s.so, which the linker needs. Install the development package of that library.", files[0], name)
			})
		}
	}
	return remedy{}
}

// libraryMisnamed finds a library of the tree with nearly the name.
func (q *inquiry) libraryMisnamed(name string) remedy {
	var names []string
	for _, file := range q.filesWhere(func(file string) bool { return libraryName(file) != "" }) {
		names = append(names, libraryName(file))
	}
	written := q.mentions(func(text string) bool { return text == "-l"+name || text == name })
	if near, edits := spelling.Nearest(name, names); near != "" && edits <= len(name)/5 && len(written) > 0 {
		return advise("Nothing has lib%s, which %s asks for. The build makes lib%s; check whether that is meant.", name, written[0].at, near).about(near)
	}
	return remedy{}
}

// libraryAskedFor names the line that asks for a library that is nowhere.
func (q *inquiry) libraryAskedFor(name string) remedy {
	var places []string
	for _, m := range q.mentions(func(text string) bool { return text == "-l"+name || text == name && q.System == recipe.CMake }) {
		places = append(places, m.at.String())
	}
	if len(places) == 0 || len(places) > mostChoices {
		return remedy{}
	}
	return advise("%s%s asks for -l%s, and no such library is on this node. Check the name, or install the library's development package.",
		q.staleDirs(q.command.libDirs), strings.Join(places, " or "), name)
}

// findDependency looks for what configure has missed: a header, or a package of pkg-config or CMake.
func (q *inquiry) findDependency() remedy {
	name := q.GetSubject()
	if isHeader(name) && !path.IsAbs(name) {
		return firstOf(func() remedy { return q.headerOutside(name) }, func() remedy { return q.findPackage(name, "/usr/include*/"+name) })
	} else if name == "" || strings.ContainsAny(name, "/ *?[") {
		return remedy{}
	}
	var pkgConfigDirs, cmakeDirs []string
	for _, dir := range q.outsideDirs(append(slices.Clip(libraryPatterns), "share"), q.systemLibraryDirs()) {
		pkgConfigDirs, cmakeDirs = append(pkgConfigDirs, dir+"/pkgconfig"), append(cmakeDirs, dir+"/cmake/"+name, dir+"/cmake/"+strings.ToLower(name))
	}
	variable, file, dir := "PKG_CONFIG_PATH", name+".pc", q.firstWith(pkgConfigDirs, name+".pc")
	if dir == "" {
		variable, file, dir = "CMAKE_PREFIX_PATH", "CMake's file for "+name, q.firstWith(cmakeDirs, name+"Config.cmake", strings.ToLower(name)+"-config.cmake")
	}
	switch r := q.reachOf(dir); {
	case dir == "" && q.firstWith(pkgConfigDirs, "lib"+name+".pc") != "":
		return advise("No package is named %s, but pkg-config knows lib%[1]s. If that is meant, ask for it by that name.", name).about("lib" + name)
	case dir == "":
		return q.findPackage(name+".pc", "/usr/*/pkgconfig/"+name+".pc")
	case slices.ContainsFunc(q.Settings, func(setting string) bool {
		return strings.HasPrefix(setting, variable+"=") && strings.Contains(setting, dir)
	}):
		return remedy{}
	case r.first != "" && variable == "PKG_CONFIG_PATH": // A job's SDKs are on that path.
		return advise("%s is in %s. %s", file, r.owner, strings.TrimSpace(r.first)).about(dir)
	default:
		return advise("%s is in %s. %sAdd %s to %s, under env in the recipe.", file, r.owner, r.first, r.path, variable).about(dir)
	}
}
