package elfcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const maxUnresolvedBytes = 64 << 20

// unresolvedSymbol is a name that some files' own libraries do not provide.
type unresolvedSymbol struct {
	symbol
	users []*object
	// isCertain is false if every file that uses the symbol also misses a library, which might define it.
	isCertain bool
	// otherVersion says who has the name in a version that does not fit, and unlinked who has it but is not linked.
	otherVersion, unlinked string
	// host is a program outside the tree that exports it, for plugins such as its users.
	host string
}

func (a *auditor) checkSymbols(ctx context.Context, s *scope, lackingVersions map[string]bool) {
	table, _ := a.symbols.of(s.file)
	left, isComplete := slices.Clone(table.imports), len(s.missing) == 0
	for _, library := range s.objects {
		if len(left) == 0 || ctx.Err() != nil {
			return
		}
		exports, readable := a.symbols.of(library)
		if !readable {
			return
		}
		left = slices.DeleteFunc(left, exports.provides)
	}
	if !isComplete && !lacksOnlyRuntime(s) {
		return
	}
	fromHost := hostSymbols(s.file, table)
	for _, wanted := range left {
		if !lackingVersions[wanted.version] && (isComplete || wanted.version == "") && !fromHost(wanted.name) {
			a.addUnresolved(wanted, s.file, isComplete)
		}
	}
}

var versionedRuntime = regexp.MustCompile(`^(lib(c|m|dl|rt|pthread|util|gcc_s|stdc\+\+|gomp|gfortran)|ld64|ld-linux[-\w]*)\.so\.\d+$`)

// lacksOnlyRuntime reports whether the only missing libraries are runtime libraries that version all their symbols. An
// unversioned symbol cannot have come from them.
func lacksOnlyRuntime(s *scope) bool {
	return len(s.file.versionNeeds) > 0 && !slices.ContainsFunc(s.missing, func(m missingLibrary) bool { return !versionedRuntime.MatchString(m.name) })
}

func (a *auditor) addUnresolved(wanted symbol, file *object, isCertain bool) {
	if a.unresolvedBytes > maxUnresolvedBytes {
		return
	}
	key := file.arch + " " + wanted.name + "@" + wanted.version
	open := a.open[key]
	if open == nil {
		open = &unresolvedSymbol{symbol: symbol{strings.Clone(wanted.name), wanted.version}} // A copy lets the table be freed.
		a.open[key], a.unresolvedBytes = open, a.unresolvedBytes+2*len(key)+128
	}
	open.users, open.isCertain, a.unresolvedBytes = append(open.users, file), open.isCertain || isCertain, a.unresolvedBytes+16
}

// resolveFromTree reports the symbols that remain unresolved. A plugin may get a symbol from any file of the tree, or from a
// library that the tree's programs load.
func (a *auditor) resolveFromTree(ctx context.Context) {
	var open []*unresolvedSymbol
	for _, key := range slices.Sorted(maps.Keys(a.open)) {
		open = append(open, a.open[key])
	}
	providers := slices.Concat(a.tree.files, a.loader.loaded)
	libc := a.loader.inSystem("libc.so.6", a.systemArch())
	for _, provider := range append(providers, libc...) {
		if len(open) == 0 || ctx.Err() != nil {
			return
		}
		if provider.isDynamic {
			isLoaded := provider.name != "" || a.loader.loadedByProgram[provider] || slices.Contains(libc, provider)
			exports, _ := a.symbols.of(provider)
			open = slices.DeleteFunc(open, func(o *unresolvedSymbol) bool { return o.resolveWith(provider, exports, isLoaded) })
		}
	}
	if len(a.Allow) > 0 {
		open = slices.DeleteFunc(open, func(o *unresolvedSymbol) bool { return a.allows(o.name, readable(o.name)) })
	}
	a.findHostPrograms(ctx, open)
	a.reportSymbols(ctx, open, providers)
}

func (o *unresolvedSymbol) resolveWith(provider *object, exports *symbolTable, isLoaded bool) bool {
	found := exports.named(o.name)
	switch {
	case len(found) == 0 || provider.arch != o.users[0].arch && !provider.hasWrongArch:
	case !exports.provides(o.symbol):
		o.otherVersion = cmp.Or(o.otherVersion, fmt.Sprintf("%s has it only in version %s", provider.label(), found[0].version))
	case isLoaded:
		return true
	default:
		o.unlinked = cmp.Or(o.unlinked, provider.path)
	}
	return false
}

func (a *auditor) reportSymbols(ctx context.Context, open []*unresolvedSymbol, providers []*object) {
	slices.SortStableFunc(open, func(x, y *unresolvedSymbol) int {
		return cmp.Or(cmp.Compare(x.severity(), y.severity()), strings.Compare(x.users[0].name, y.users[0].name))
	})
	suggestions := a.suggest(ctx, open[:min(len(open), maxFindingsOfKind)], providers)
	for _, o := range open {
		p, detail := o.problem(suggestions[o]), "refers to "+strings.TrimSuffix(o.name+"@"+o.version, "@")
		for _, user := range o.users {
			a.problems.add(p, user.name, detail)
		}
	}
}

func (o *unresolvedSymbol) severity() kilnv1.Severity {
	if o.isCertain && o.unlinked == "" && o.host == "" {
		return finding.Error
	}
	return finding.Warning
}

func (o *unresolvedSymbol) problem(near suggestion) problem {
	name := readable(o.name)
	p := problem{
		kind: finding.UnresolvedSymbol, severity: o.severity(), subject: name, traits: []string{o.name},
		verb: "uses", predicate: name + ", which neither the tree nor a needed library defines",
		remedy: "Define it, or link the library that does; -Wl,--no-undefined makes the linker check. If the program that loads the file provides it, allow it.",
	}
	switch {
	case o.host != "":
		p.predicate = fmt.Sprintf("%s, which only the program %s defines", name, o.host)
		p.remedy = "If the file is a plugin of that program, allow the symbol. Otherwise link the library that defines it."
	case o.unlinked != "":
		p.predicate = fmt.Sprintf("%s without linking %s, which only other files of the tree load", name, o.unlinked)
		p.remedy = "Link " + o.unlinked + ", so that the order of loading does not matter."
	case o.otherVersion != "":
		p.kind, p.predicate = finding.SymbolVersion, fmt.Sprintf("%s in version %s, but %s", name, o.version, o.otherVersion)
		p.remedy = "Build against the library that it will run with."
	case near.name != "":
		p.remedy = near.advice() + " " + p.remedy
	}
	if !o.isCertain {
		p.predicate += "; this is unverified, since this host lacks the system's libraries"
	}
	return p
}
