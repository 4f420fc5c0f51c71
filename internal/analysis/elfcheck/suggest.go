package elfcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/text/spelling"
)

const (
	longestSuggested = 200
	longestDemangled = 1024
	maxEdits         = 8
	maxComparisons   = 200_000
)

// suggestion is the symbol that was probably meant.
type suggestion struct {
	name, file string
	// edits is 0 for the same function with the other language's linkage.
	edits            int
	differsInLinkage bool
}

func (s suggestion) advice() string {
	if s.differsInLinkage {
		return fmt.Sprintf(`%s defines %s: the declaration that C and C++ share lacks extern "C".`, s.file, readable(s.name))
	}
	return fmt.Sprintf("Did you mean %s, which %s defines?", readable(s.name), s.file)
}

// suggest finds a similar name for each unresolved symbol. The file that uses the symbol wins a tie. The search stops after a
// fixed amount of work.
func (a *auditor) suggest(ctx context.Context, open []*unresolvedSymbol, providers []*object) map[*unresolvedSymbol]suggestion {
	best, compared := map[*unresolvedSymbol]suggestion{}, 0
	consider := func(o *unresolvedSymbol, provider *object) {
		exports, _ := a.symbols.of(provider)
		near, comparisons := nearest(o.name, exports)
		if old, found := best[o]; near.name != "" && (!found || near.edits < old.edits) {
			near.name, near.file = strings.Clone(near.name), provider.label()
			best[o] = near
		}
		compared += comparisons
	}
	for _, o := range open {
		consider(o, o.users[0])
	}
	for _, provider := range providers {
		if !provider.isDynamic || !a.mayRevealSymbols(provider) {
			continue
		}
		for _, o := range open {
			if compared < maxComparisons && ctx.Err() == nil && provider.arch == o.users[0].arch {
				consider(o, provider)
			}
		}
	}
	return best
}

// mayRevealSymbols reports whether findings may name a file's symbols. Otherwise a tree could read the symbols of any library on the
// host by naming it in a run path.
func (a *auditor) mayRevealSymbols(o *object) bool {
	return o.name != "" || slices.ContainsFunc(slices.Concat(a.SDKs, a.loader.systemDirs()), func(dir string) bool { return disk.Within(o.path, dir) })
}

func nearest(name string, table *symbolTable) (_ suggestion, comparisons int) {
	if twin := otherLinkage(name, table); twin != "" {
		return suggestion{name: twin, differsInLinkage: true}, 0
	}
	allowed := min(len(name)/4, maxEdits)
	if allowed == 0 || len(name) > longestSuggested {
		return suggestion{}, 0
	}
	// A single typo leaves the start or the end of a name unchanged.
	start, end := name[:len(name)/3], name[len(name)-len(name)/3:]
	var candidates []string
	for _, s := range table.exports {
		if max(len(s.name)-len(name), len(name)-len(s.name)) <= allowed && s.name != name && len(candidates) < maxComparisons/10 &&
			(strings.HasPrefix(s.name, start) || strings.HasSuffix(s.name, end)) {
			candidates = append(candidates, s.name)
		}
	}
	if near, edits := spelling.Nearest(name, candidates); edits <= allowed {
		return suggestion{name: near, edits: edits}, len(candidates)
	}
	return suggestion{}, len(candidates)
}

// otherLinkage finds the C++ function of a C name, or the C function of a C++ name.
func otherLinkage(name string, table *symbolTable) string {
	var length int
	var rest string
	if n, _ := fmt.Sscanf(name, "_Z%d%s", &length, &rest); n == 2 && length > 0 && length < len(rest) && len(table.named(rest[:length])) > 0 {
		return rest[:length]
	}
	mangled := fmt.Sprintf("_Z%d%s", len(name), name)
	if exports := table.from(mangled); len(exports) > 0 && strings.HasPrefix(exports[0].name, mangled) {
		return exports[0].name
	}
	return ""
}

// readable demangles a C++ name.
func readable(name string) (text string) {
	if !strings.HasPrefix(name, "_Z") || len(name) > longestDemangled {
		return name
	}
	defer func() {
		if recover() != nil { // The demangler passes on a panic that is not its own kind of error.
			text = name
		}
	}()
	return demangle.Filter(name, demangle.MaxLength(10))
}
