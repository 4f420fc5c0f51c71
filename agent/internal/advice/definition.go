package advice

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/recipe"
)

var fortranModuleSymbol = regexp.MustCompile(`^__\w+?_MOD_`)

// definitionPattern matches the start of a definition of a symbol, in the language of a file. It knows only the usual ways to write one.
func definitionPattern(file, name string) *regexp.Regexp {
	if isFortran(file) {
		name = regexp.QuoteMeta(strings.TrimSuffix(fortranModuleSymbol.ReplaceAllString(name, ""), "_"))
		return regexp.MustCompile(`(?im)^[ \t]*(?:[\w*(), =]+ )?(?:subroutine|function)\s+` + name + `\b`)
	}
	name, _, _ = strings.Cut(name, "(")
	parts := strings.Split(name, "::")
	name = regexp.QuoteMeta(strings.Join(parts[max(0, len(parts)-2):len(parts)-1], ""))
	if name != "" {
		name = `(?:` + name + `::)?`
	}
	name += regexp.QuoteMeta(parts[len(parts)-1])
	const typeWords = `(?:\w[\w \t*&:<>,]*[ \t*&])`
	function := typeWords + `?(?:\w+::)*` + name + `\s*\([^;{}]*\)[\w\s]*\{`
	variable := typeWords + name + `(?:\[[^\]]*\])*\s*(?:=|;)`
	return regexp.MustCompile(`(?m)^(?:` + function + `|` + variable + `)`)
}

var declaresOnly = regexp.MustCompile(`^\s*(?i:extern [^"]|typedef |return |end )`)

// definitionIn returns the line at which a source seems to define the symbol, or 0.
func (s missingSymbol) definitionIn(file string) int { return s.lineOfDefinition(file, s.name) }

func (a *adviser) lineOfDefinition(file, name string) int {
	plain, _, _ := strings.Cut(fortranModuleSymbol.ReplaceAllString(name, ""), "(")
	plain, text := strings.TrimSuffix(plain[strings.LastIndexByte(plain, ':')+1:], "_"), a.text(file)
	if isFortran(file) {
		plain, text = strings.ToLower(plain), strings.ToLower(text)
	}
	if !strings.Contains(text, plain) {
		return 0
	}
	for _, span := range definitionPattern(file, name).FindAllStringIndex(text, -1) {
		isInterface := isFortran(file) && strings.LastIndex(text[:span[0]], "interface") > strings.LastIndex(text[:span[0]], "end interface")+len("end ")
		if !declaresOnly.MatchString(text[span[0]:span[1]]) && !isInterface {
			return strings.Count(text[:span[0]], "\n") + 1
		}
	}
	return 0
}

func (s missingSymbol) definingSources() []string {
	if s.definers[s.name] == nil {
		s.definers[s.name] = append([]string{}, s.filesWhere(func(file string) bool {
			return isSource(file) && s.ctx.Err() == nil && s.isDelivered(file) && s.definitionIn(file) > 0
		})...)
	}
	return slices.Clone(s.definers[s.name])
}

// isForTests is true for a path that may have a stand-in for the real function.
var isForTests = regexp.MustCompile(`(?i)(^|/)(tests?|mocks?|stubs?)[/._]`).MatchString

func (s missingSymbol) inUnlistedSource() (remedy, string) {
	sources := slices.DeleteFunc(s.definingSources(), func(source string) bool {
		return s.isInBuild(source) || s.lineOfDefinition(source, "main") > 0 || isForTests(s.short(source)) && !isForTests(s.short(s.user.output))
	})
	if sources = nearestTo(s.sourceDirOf(s.user.output), sources); len(sources) != 1 {
		return remedy{}, ""
	}
	return s.addSource(sources[0], s.name), sources[0]
}

// inOtherSource is for a source that a build file names, and whose definition is in no object all the same.
func (s missingSymbol) inOtherSource() (remedy, string) {
	sources := nearestTo(s.sourceDirOf(s.user.output), s.definingSources())
	if compiled := slices.IndexFunc(sources, func(source string) bool { return s.objectOf(source) != "" }); compiled >= 0 {
		sources = sources[compiled : compiled+1]
	}
	if len(sources) == 0 {
		return remedy{}, ""
	} else if r := s.renamed(1); len(sources) > 1 && r.text != "" { // Those are for other systems.
		return r, ""
	} else if len(sources) > 1 {
		for i, source := range sources {
			sources[i] = s.short(source)
		}
		return advise("No object defines %s. These sources do: %s. Check which of them this configuration should build.",
			s.name, strings.Join(sources[:min(len(sources), 2*mostChoices)], ", ")), ""
	}
	source := sources[0]
	at := location{s.short(source), s.definitionIn(source)}
	if object := s.objectOf(source); object != "" {
		if r := firstOf(func() remedy { return s.otherSpelling(object, at) }, func() remedy { return s.fortranSpelling(object, at) }); r.text != "" {
			return r, source
		}
		return advise("%s defines %s, but the object that was compiled from it does not export that. Check for an #if around it, and for static or inline.",
			at, s.name).about(s.name), source
	}
	named := ""
	if isFortran(source) && s.System == recipe.CMake && !slices.ContainsFunc(s.Calls, compilesFortran) {
		return advise("%s defines %s, and no Fortran has been compiled. Add Fortran to the languages of project() in CMakeLists.txt.", at, s.name).about(path.Base(source)), source
	}
	if found := s.mentionsOf(source); len(found) > 0 {
		named = ", though " + found[0].at.String() + " names it"
	}
	r := advise("%s defines %s, and has not been compiled%s. Check the condition around that line. If it is for a library, add that to %s.",
		at, s.name, named, s.targetOf(s.user).forLibraries()).about(path.Base(source))
	if near := s.renamed(1); near.text != "" { // The source may be for another system.
		r = advise("%s Otherwise: %s", near.text, r.text).about(append(near.leads, r.leads...)...)
	}
	return r, source
}

// otherSpelling finds the symbol in an object under another language's linkage, or with other parameters.
func (s missingSymbol) otherSpelling(object string, at location) remedy {
	name, _, _ := strings.Cut(s.name, "(")
	for _, symbol := range slices.Sorted(maps.Keys(s.object(object).exports)) {
		full := diagnose.Demangled(symbol)
		switch plain, _, _ := strings.Cut(full, "("); {
		case plain != name || symbol == s.symbol:
		case strings.Contains(symbol, "__cxx11") != strings.Contains(s.symbol, "__cxx11"):
			return advise("%s defines %s for the other ABI of libstdc++. Compile it and its caller with the same _GLIBCXX_USE_CXX11_ABI.", at, name).about(name)
		case strings.HasPrefix(symbol, "_Z") == strings.HasPrefix(s.symbol, "_Z"):
			return advise("%s defines %s. Make its parameters and those of the declaration agree.", at, full).about(name)
		default:
			return advise(`%s defines %s with the linkage of another language than its caller's. Put extern "C" around the declaration that C and C++ share.`, at, name).about(name)
		}
	}
	return remedy{}
}

func compilesFortran(call trace.CompilerCall) bool { return slices.ContainsFunc(call.Argv, isFortran) }

// fortranSpelling finds the symbol in an object under the name that a Fortran compiler gives it.
func (s missingSymbol) fortranSpelling(object string, at location) remedy {
	name := strings.ToLower(strings.TrimSuffix(s.symbol, "_"))
	for _, symbol := range slices.Sorted(maps.Keys(s.object(object).exports)) {
		module, isInModule := strings.CutSuffix(strings.TrimPrefix(symbol, "__"), "_MOD_"+name)
		if isInModule && strings.HasSuffix(s.symbol, "_") {
			return advise("%s defines %s in the module %s. Add 'use %[3]s' where it is called.", at, name, module).about(name)
		} else if isInModule || symbol == name+"_" {
			return advise("%s defines %s in Fortran, whose symbol is %s. Give it bind(c), so that C finds it by its plain name.", at, name, symbol).about(name)
		}
	}
	return remedy{}
}
