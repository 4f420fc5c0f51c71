package advice

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/text/spelling"
)

// This file has the last resorts for a symbol that nothing defines.

// nearest returns the key that is fewest edits from a name, or "" if that takes more than most edits.
func nearest[V any](name string, candidates map[string]V, most int) string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(candidates)), func(key string) bool {
		return key == name || max(len(key)-len(name), len(name)-len(key)) > most
	})
	if near, edits := spelling.Nearest(name, keys); edits <= most {
		return near
	}
	return ""
}

// typoIn is how many edits may be a slip of the hand in a name.
func typoIn(name string) int { return min(2, max(1, len(name)/6)) }

// unusedDefinitions returns the symbols that no other object uses, with the objects that define them.
func (a *adviser) unusedDefinitions() map[string]string {
	unused := map[string]string{}
	for _, file := range a.ownObjects() {
		for symbol := range a.object(file).exports {
			unused[symbol] = file
		}
	}
	for _, file := range a.ownObjects() {
		for symbol := range a.object(file).imports {
			delete(unused, symbol)
		}
	}
	return unused
}

// renamed finds a definition that nothing uses, and whose name is at most some edits from the symbol's.
func (s missingSymbol) renamed(edits int) remedy {
	unused := s.unusedDefinitions()
	near := nearest(s.symbol, unused, edits)
	at, name := location{file: s.short(unused[near])}, diagnose.Demangled(near)
	if near == "" || strings.Contains(name, "<") { // Instances of a template have near names by nature.
		return remedy{}
	}
	if sources := s.commandOf(unused[near]).sources; len(sources) > 0 {
		at = location{s.short(sources[0]), s.lineOfDefinition(sources[0], name)}
	}
	return advise("No object or library here defines %s%s. %s defines %s, which no other file uses. If that is meant, give both one name.", s.name, s.usedAt(), at, name).about(name)
}

// caller returns the first place in a source that uses the symbol. Its file is "" if none is known.
func (s missingSymbol) caller() location {
	for _, file := range s.ownObjects() {
		if sources := s.commandOf(file).sources; len(sources) > 0 && s.object(file).imports[s.symbol] {
			at, text := location{file: s.short(sources[0])}, s.text(sources[0])
			if span := regexp.MustCompile(`\b` + regexp.QuoteMeta(s.name) + `\b`).FindStringIndex(text); span != nil {
				at.line = strings.Count(text[:span[0]], "\n") + 1
			}
			return at
		}
	}
	return location{}
}

func (s missingSymbol) usedAt() string {
	if at := s.caller(); at.file != "" {
		return fmt.Sprintf(", which %s uses", at)
	}
	return ""
}

var headerFunction = regexp.MustCompile(`(?m)^(?:#\s*define\s+|(?:\w[\w \t*]*[ \t*])?)(\w+)\s*\(`)

// declaredNames returns the functions and the macros with parameters in the workspace's headers, with the headers that have them.
func (a *adviser) declaredNames() map[string][]string {
	if a.declared == nil {
		a.declared = map[string][]string{}
		for _, file := range a.filesWhere(func(file string) bool { return isHeader(file) && a.ctx.Err() == nil }) {
			for _, m := range headerFunction.FindAllStringSubmatch(a.text(file), -1) {
				a.declared[m[1]] = slices.Compact(append(a.declared[m[1]], file))
			}
		}
	}
	return a.declared
}

// inHeader finds a macro or an inline function, which its caller has taken for an ordinary function.
func (s missingSymbol) inHeader() remedy {
	definition := regexp.MustCompile(`(?m)^(?:#\s*define\s+|static\b[\w\s*]*?\b)` + regexp.QuoteMeta(s.name) + `\s*\(`)
	headers := slices.DeleteFunc(slices.Clone(s.declaredNames()[s.name]), func(file string) bool { return !definition.MatchString(s.text(file)) })
	at := s.caller()
	if headers = nearestTo(s.Source+"/"+at.file, headers); len(headers) == 0 || at.file == "" {
		return remedy{}
	}
	return advise("%s is a macro or an inline function in %s, and %s uses it without that. Include the header there, or see which #if leaves the definition out.",
		s.name, s.short(headers[0]), at).about(path.Base(headers[0]))
}

// misspelled finds a declared function with nearly the name, if the symbol itself is declared nowhere.
func (s missingSymbol) misspelled() remedy {
	declared := s.declaredNames()
	near := nearest(s.name, declared, typoIn(s.name))
	if near == "" || declared[s.name] != nil || s.caller().file == "" {
		return remedy{}
	}
	return advise("Nothing here declares or defines %s%s. %s has %s. If that is meant, correct the call.", s.name, s.usedAt(), s.short(declared[near][0]), near).about(near)
}

// leftOut finds a source that no build file names though its neighbours are built, and that has the symbol's longest word. A macro may define the symbol there.
func (s missingSymbol) leftOut() remedy {
	word := slices.MaxFunc(strings.Split(s.name, "_"), func(a, b string) int { return len(a) - len(b) })
	isBuilt := map[string]bool{}
	for _, file := range s.ownObjects() {
		for _, source := range s.commandOf(file).sources {
			isBuilt[path.Dir(source)] = true
		}
	}
	sources := s.filesWhere(func(file string) bool {
		return isSource(file) && isBuilt[path.Dir(file)] && s.isDelivered(file) && s.objectOf(file) == "" &&
			(strings.Contains(s.text(file), word) || s.mayBePastedIn(file)) && !s.isInBuild(file)
	})
	if slices.ContainsFunc(sources, s.mayBePastedIn) {
		sources = slices.DeleteFunc(sources, func(file string) bool { return !s.mayBePastedIn(file) })
	}
	if len(sources) != 1 {
		return remedy{}
	}
	return advise("No object or library here defines %s. No build file names %s, though its neighbours are built. If a macro defines the symbol there, add it %s.",
		s.name, s.short(sources[0]), s.whereToList(sources[0])).about(path.Base(sources[0]))
}

var macroDefinition = regexp.MustCompile(`(?m)^[A-Z][A-Z0-9_]+\((\w+)[,)]`)

// mayBePastedIn reports whether a source defines something through a macro, like TEST(ring), whose argument ends the symbol's name.
func (s missingSymbol) mayBePastedIn(file string) bool {
	return slices.ContainsFunc(macroDefinition.FindAllStringSubmatch(s.text(file), -1), func(m []string) bool { return strings.HasSuffix(s.name, "_"+m[1]) })
}
