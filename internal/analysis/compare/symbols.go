package compare

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
)

// linkerSymbols are symbols that only some linkers export. They belong to no library's interface.
var linkerSymbols = []string{"_init", "_fini", "_edata", "_end", "__bss_start", "__bss_start__", "__bss_end__", "_bss_end__", "__end__"}

func compareLibrary(a, b *installedLibrary, oneArch bool) (_ Library, differs bool) {
	// A new SONAME is the right way to change an ABI.
	sameSONAME := oneArch && a.name() == b.name()
	library := Library{Path: b.path, Kind: Changed, SONAMEA: a.SONAME, SONAMEB: b.SONAME, Symbols: symbolChanges(a.Exports, b.Exports, sameSONAME),
		Versions: changes(setOf(a.Versions), setOf(b.Versions)), Needs: changes(setOf(a.Needs), setOf(b.Needs))}
	for i, version := range library.Versions {
		library.Versions[i].Breaks = sameSONAME && version.Kind == Removed
	}
	all := slices.Concat(library.Versions, library.Symbols, library.Needs)
	library.Breaks = slices.ContainsFunc(all, func(c Change) bool { return c.Breaks })
	return library, len(all) > 0 || a.SONAME != b.SONAME
}

func symbolChanges(a, b []elfcheck.Export, sameSONAME bool) []Change {
	before, after, inline := shapes(a), shapes(b), map[string]bool{}
	for _, export := range a {
		// C++ emits inline functions and templates wherever they are used, so they come and go with the optimiser.
		inline[label(export)] = export.IsWeak && strings.HasPrefix(export.Name, "_Z")
	}
	for _, export := range b {
		// A reference with no version binds to any version, so a symbol that has gained its first version is not removed.
		_, was := before[export.Name]
		if _, is := after[export.Name]; was && !is {
			after[export.Name] = shape(export)
		}
	}
	list := changes(before, after)
	for i, change := range list {
		list[i].Breaks = sameSONAME && (change.Kind == Changed || change.Kind == Removed && !inline[change.Name])
	}
	return sorted(list)
}

func shapes(exports []elfcheck.Export) values {
	all := values{}
	for _, export := range exports {
		if !slices.Contains(linkerSymbols, export.Name) {
			all[label(export)] = shape(export)
		}
	}
	return all
}

func label(export elfcheck.Export) string {
	return strings.TrimSuffix(export.Name+"@"+export.Version, "@")
}

// shape describes what a program relies on in a symbol. That includes a variable's size, since the program may hold a copy.
func shape(export elfcheck.Export) string {
	switch export.Type { //nolint:exhaustive // The rest is code, also where an assembler gave it no type.
	case elf.STT_OBJECT, elf.STT_COMMON:
		return fmt.Sprintf("object of %d bytes", export.Size)
	case elf.STT_TLS:
		return fmt.Sprintf("thread-local object of %d bytes", export.Size)
	}
	return "function"
}
