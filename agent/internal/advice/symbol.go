package advice

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
)

// missingSymbol is the search for one symbol's definition.
type missingSymbol struct {
	*inquiry
	// name is as the linker shows it, and symbol as object files have it.
	name, symbol string
	// user is the link that should bring the definition.
	user command
}

// findSymbol advises on the first symbol that a link lacks, and on the next ones that this advice does not mend.
func (q *inquiry) findSymbol() (all remedy) {
	var providers []string
	for i, name := range q.Names {
		s := missingSymbol{q, name, q.mangled(name), q.userLink()}
		if slices.ContainsFunc(providers, s.isDefinedBy) {
			continue
		} else if len(providers) == mostChoices {
			break
		}
		r, provider := s.find()
		if r.text == "" && all.text == "" && i < mostChoices { // A later one may tell more.
			continue
		} else if r.text == "" {
			break
		}
		providers = append(providers, provider)
		all = advise("%s", strings.TrimSpace(all.text+" "+r.text)).about(append(all.leads, r.leads...)...)
		if provider == "" { // What this mends of the others is not known.
			break
		}
	}
	return all
}

func (s missingSymbol) isDefinedBy(file string) bool {
	if isSource(file) {
		return s.definitionIn(file) > 0
	}
	return s.object(file).exports[s.symbol]
}

// find also returns the file that has the definition, if any has.
func (s missingSymbol) find() (r remedy, provider string) {
	if s.symbol == "main" || s.symbol == "MAIN__" { // Another program's would link, and be the wrong one.
		return s.findMain(), ""
	}
	for _, search := range []func() (remedy, string){s.inOwnLibrary, s.inGivenLibrary, s.inOwnObject, s.inUnlistedSource, s.inOtherLibrary, s.inOtherSource} {
		if r, provider = search(); r.text != "" {
			return r, provider
		}
	}
	renamed := func(edits int) func() remedy { return func() remedy { return s.renamed(edits) } }
	const commonPrefix = 4 // Most of a project's symbols share that much, so it makes two of them no more alike.
	return firstOf(s.inHeader, s.misspelled, renamed(typoIn(s.symbol)), s.leftOut, renamed((len(s.symbol)-commonPrefix)/3)), ""
}

// findMain names the sources of a program that has no main function.
func (s missingSymbol) findMain() remedy {
	if libraryName(s.user.output) != "" {
		return advise("%s is a library, and is linked as a program. Add -shared to %s.", path.Base(s.user.output), s.targetOf(s.user).forLibraries())
	}
	var sources []string
	for _, source := range s.user.sources {
		sources = append(sources, s.short(source))
	}
	for _, input := range s.user.inputs {
		for _, source := range s.commandOf(input).sources {
			sources = append(sources, s.short(source))
		}
	}
	if len(sources) == 0 || len(sources) > mostChoices {
		return remedy{}
	}
	return advise("%s is linked from %s, with no main there. Check that it is spelt right and is not static, and that the source which has it is listed.",
		path.Base(s.user.output), strings.Join(sources, " and "))
}

// userLink returns the link of the workspace's shared library that lacks the symbol, or else the link that has failed.
func (q *inquiry) userLink() command {
	user := q.Needer
	if q.GetKind() == finding.UnresolvedSymbol {
		user = q.GetFile()
	} else if !strings.Contains(user, ".so") {
		return q.command
	}
	for _, file := range q.filesNamed(path.Base(user)) {
		if c := q.commandOf(q.resolve(file)); c.isLink {
			return c
		}
	}
	return q.command
}

func (a *adviser) ownObjects() []string {
	return a.filesWhere(func(file string) bool { return path.Ext(file) == ".o" && !strings.Contains(file, "/CompilerId") })
}

// mangled returns the symbol that the workspace's objects use for a C++ name. Any other name is its own symbol.
func (q *inquiry) mangled(name string) string {
	last := name[strings.LastIndexAny(name, ": ~")+1:]
	if strings.HasPrefix(name, "_Z") || last == name && !strings.Contains(q.GetSummary(), name+"(") && !strings.Contains(name, "(") {
		return name
	}
	last, _, _ = strings.Cut(strings.ReplaceAll(last, "<", "("), "(")
	said := strings.Join(q.GetEvidence(), "\n") + q.GetSummary()
	for _, file := range q.ownObjects() {
		for symbol := range q.object(file).imports {
			if !strings.HasPrefix(symbol, "_Z") || !strings.Contains(symbol, last) {
				continue
			} else if full := diagnose.Demangled(symbol); strings.HasPrefix(full, name) && strings.Contains(said, full) {
				return symbol
			}
		}
	}
	return name
}

func (s missingSymbol) inOwnLibrary() (remedy, string) {
	files := s.filesWhere(func(file string) bool {
		return libraryName(file) != "" && path.Ext(file) != ".la" && file != s.user.output && s.resolve(file) == file
	})
	exporters := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !s.object(file).exports[s.symbol] })
	slices.SortStableFunc(exporters, func(a, b string) int { return cmp.Compare(path.Ext(a), path.Ext(b)) }) // Shared ones first.
	t := s.targetOf(s.user)
	if i := slices.IndexFunc(exporters, func(file string) bool { return s.user.links(file) >= 0 }); i >= 0 {
		return s.linkedTooEarly(exporters[i], t.libraryFlag(exporters[i])), exporters[i]
	}
	for _, file := range files {
		if s.object(file).private[s.symbol] && s.user.links(file) >= 0 {
			return s.notExported(s.short(file)), file
		}
	}
	// A library that holds the user's own objects too, or that links the user, is no answer.
	exporters = slices.DeleteFunc(exporters, func(file string) bool {
		other := s.commandOf(file)
		return libraryName(s.user.output) != "" && (other.links(s.user.output) >= 0 || libraryName(file) == libraryName(s.user.output))
	})
	if len(exporters) == 0 {
		return remedy{}, ""
	}
	file := nearestTo(cmp.Or(s.user.output, s.Build), exporters)[0]
	return advise("%s, which this build makes, defines %s. Add %s to %s.", s.short(file), s.name, t.libraryFlag(file), t.forLibraries()).about(libraryName(file)), file
}

// linkedTooEarly is for a library that is on the link line, and has the symbol.
func (s missingSymbol) linkedTooEarly(file, flag string) remedy {
	if s.user.links(file) == len(s.user.inputs)-1 && len(s.user.sources) == 0 {
		return remedy{}
	}
	return advise("%s defines %s, and is on the link line. The linker takes from a library only what the inputs before it need, so put %s last in %s.",
		s.short(file), s.name, flag, s.targetOf(s.user).forLibraries()).about(libraryName(file))
}

func (s missingSymbol) notExported(file string) remedy {
	at := ""
	if sources := slices.DeleteFunc(s.definingSources(), func(source string) bool { return s.objectOf(source) == "" }); len(sources) == 1 {
		at = fmt.Sprintf(" at %s:%d", s.short(sources[0]), s.definitionIn(sources[0]))
	}
	return advise("%s has %s%s, but does not export it. Check for static, for hidden visibility, and for a version script or a list of exports.", file, s.name, at).about(s.name)
}

func (s missingSymbol) inOwnObject() (remedy, string) {
	var statics []string
	for _, file := range s.ownObjects() {
		sources := s.commandOf(file).sources
		switch o := s.object(file); {
		case o.private[s.symbol] && len(sources) > 0 && s.definitionIn(sources[0]) > 0:
			statics = append(statics, sources[0])
		case !o.exports[s.symbol] || len(sources) == 0 || o.exports["main"]:
		case slices.Contains(s.user.inputs, file) || slices.Contains(s.user.inputs, path.Dir(file)+"/.libs/"+path.Base(file)):
			return remedy{}, file
		default:
			t := s.targetOf(s.user)
			return advise("%s defines %s, and is built only for another target. Add it to the sources, or the library that has it to %s.",
				s.short(sources[0]), s.name, t.forLibraries()).about(path.Base(sources[0])), file
		}
	}
	if statics = slices.Compact(statics); len(statics) == 1 && len(s.definingSources()) == 1 {
		return advise("%s:%d defines %s as static, so no other file can use it. Take static away there.",
			s.short(statics[0]), s.definitionIn(statics[0]), s.name).about(s.name), statics[0]
	}
	return remedy{}, ""
}

// inGivenLibrary looks in the job's SDKs, and in the directories that the link names.
func (s missingSymbol) inGivenLibrary() (remedy, string) {
	dirs := slices.DeleteFunc(slices.Clone(s.user.libDirs), func(dir string) bool { return s.isInWorkspace(dir) || slices.Contains(s.systemLibraryDirs(), dir) })
	for _, sdk := range s.SDKs {
		if sdk.IsGiven && sdk.Dir != "/usr" {
			dirs = append(dirs, s.Files.Glob(sdk.Dir, libraryPatterns...)...)
		}
	}
	return s.inLibraries(slices.DeleteFunc(dirs, s.isForeign))
}

func (s missingSymbol) inOtherLibrary() (remedy, string) {
	r, provider := s.inLibraries(s.outsideLibraryDirs())
	if dir := path.Dir(provider); provider != "" && isOfMPI(s.symbol) && s.reachOf(dir).owner == dir && s.user.links(provider) < 0 {
		return s.useMPIWrapper(s.name), ""
	}
	return r, provider
}

func (s missingSymbol) inLibraries(dirs []string) (remedy, string) {
	found := map[string]string{}
	for i := 0; i < len(dirs) && len(found) == 0; i++ {
		for _, file := range s.librariesIn(dirs[i]) {
			if s.mayExport(file, s.symbol) && s.object(file).exports[s.symbol] {
				found[libraryName(file)] = file
			}
		}
	}
	// An installed copy of one of the project's own libraries would hide the fault.
	maps.DeleteFunc(found, func(name, file string) bool {
		return s.reachOf(path.Dir(file)).path == path.Dir(file) && len(s.filesNamed("lib"+name+".so"))+len(s.filesNamed("lib"+name+".a")) > 0
	})
	maps.DeleteFunc(found, func(name, _ string) bool { // Such as m-2.36, which only libm's script should name.
		plain, _, hasSuffix := strings.Cut(name, "-")
		return hasSuffix && found[plain] != ""
	})
	names := slices.SortedFunc(maps.Keys(found), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	if len(names) == 0 {
		return remedy{}, ""
	}
	file := found[names[0]]
	dir, flag := path.Dir(file), "-l"+names[0]
	if s.user.links(file) >= 0 {
		return s.linkedElsewhere(file), file
	}
	r := s.reachOf(dir)
	if !slices.Contains(s.systemLibraryDirs(), dir) && !slices.Contains(s.user.libDirs, dir) {
		flag = "-L" + r.path + " " + flag
	}
	also := ""
	if len(names) > 1 {
		also = " (So does -l" + strings.Join(names[1:min(len(names), mostChoices)], ", and -l") + ".)"
	}
	return advise("%s in %s defines %s.%s %sAdd %s to %s.", path.Base(file), r.owner, s.name, also, r.first, flag, s.targetOf(s.user).forLibraries()).about(names[0]), file
}

// linkedElsewhere is for a library that has the symbol, when the link names one like it.
func (s missingSymbol) linkedElsewhere(file string) remedy {
	name := libraryName(file)
	used := s.firstWith(slices.Concat(s.user.libDirs, s.systemLibraryDirs()), "lib"+name+".so", "lib"+name+".a")
	if input := s.user.inputs[s.user.links(file)]; path.IsAbs(input) {
		used = path.Dir(input)
	}
	if used == "" || s.resolve(used) == s.resolve(path.Dir(file)) {
		return s.linkedTooEarly(file, "-l"+name)
	}
	r := s.reachOf(path.Dir(file))
	return advise("There are two installs of lib%s. The link takes the one in %s, and only the one in %s defines %s. %sPut -L%s before all other -L options of %s.",
		name, used, r.owner, s.name, r.first, r.path, s.targetOf(s.user).forLibraries()).about(path.Dir(file))
}

// librariesIn returns the libraries that -l finds in a directory.
func (a *adviser) librariesIn(dir string) (files []string) {
	for _, entry := range a.Files.List(a.resolve(dir)) {
		name := libraryName(entry.Name())
		isShared := entry.Name() == "lib"+name+".so"
		if name != "" && (isShared || path.Ext(entry.Name()) == ".a" && !disk.Exists(a.Files.OnDisk(dir+"/lib"+name+".so"))) {
			files = append(files, a.behindScript(dir+"/"+entry.Name()))
		}
	}
	return files
}

var scriptInput = regexp.MustCompile(`(?:GROUP|INPUT)\s*\(\s*([^\s()]+)`)

// behindScript returns the library that a linker script stands for, as libm.so does. Any other file stands for itself.
func (a *adviser) behindScript(file string) string {
	const largestScript = 1024
	if m := scriptInput.FindStringSubmatch(a.Files.Text(a.resolve(file), largestScript)); m != nil && libraryName(m[1]) == libraryName(file) {
		return absolute(path.Dir(file), m[1])
	}
	return file
}
