package elfcheck

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

func (a *auditor) checkLibraries(s *scope) {
	for _, missing := range s.missing {
		base := filepath.Base(missing.name)
		isReportedElsewhere := missing.neededBy.name != "" && missing.neededBy != s.file ||
			slices.ContainsFunc(a.tree.libraries[base], func(o *object) bool { return o.hasWrongArch })
		if isReportedElsewhere || a.allows(missing.name, base) {
			continue
		}
		detail := "needs " + missing.name
		if missing.neededBy != s.file {
			detail += " through " + missing.neededBy.path
		} else if len(s.file.runPath) > 0 {
			detail += "; its run path is " + strings.Join(s.file.runPath, ":")
		}
		a.problems.add(a.missingLibrary(missing, s.file), s.file.name, detail)
	}
}

func (a *auditor) missingLibrary(missing missingLibrary, file *object) problem {
	name, base := missing.name, filepath.Base(missing.name)
	p := problem{
		kind: finding.SharedLibraryMissing, severity: finding.Note, subject: name, traits: []string{base}, verb: "needs",
		remedy: "Install " + base + ", name the SDK that has it, or link with -Wl,-rpath to its directory. If it exists only where the tree runs, allow it.",
	}
	switch {
	case isDriverLibrary(base):
		p.predicate = name + ", which comes with the GPU driver; without it the symbols are unverified"
		p.remedy = "Name the CUDA toolkit as an SDK, so that its stubs can stand in."
	case file.arch != a.systemArch():
		p.subject, p.traits = file.arch, []string{"foreign", file.arch}
		p.predicate = fmt.Sprintf("libraries for %s that this host lacks, so the symbols are unverified", file.arch)
		p.remedy = fmt.Sprintf("Audit the tree on Linux for %s, or name a copy of that system's /usr as an SDK.", file.arch)
	case a.tree.leaving[base]:
		p.predicate = name + ", a symlink that leads out of the tree and is not followed, so the symbols are unverified"
		p.remedy = "Name the directory that it leads to as an SDK."
	case missing.neededBy != file:
		p.severity = finding.Warning
		p.predicate = fmt.Sprintf("%s, whose own need %s was not found, so the symbols are unverified", missing.neededBy.path, name)
	default:
		p.severity = finding.Error
		p.predicate = name + ", which is not in the tree, the run path, the SDKs or the system; the remaining symbols are unverified"
		for other := range a.loader.candidates(name, file, nil) {
			p.remedy = fmt.Sprintf("%s is for another architecture. Install the one for %s.", other.label(), file.arch)
			break
		}
	}
	return p
}

// checkVersions returns the versions that are missing, whose symbols need no report of their own.
func (a *auditor) checkVersions(s *scope) map[string]bool {
	lacking := map[string]bool{}
	for _, need := range s.file.versionNeeds {
		library := s.byName[need.library]
		if library == nil || !library.lacks(need) {
			continue
		}
		lacking[need.version] = true
		if !a.allows(need.library, need.version) {
			a.problems.add(problem{
				kind: finding.SymbolVersion, severity: finding.Error, subject: need.version, traits: []string{filepath.Base(need.library)},
				verb: "needs", predicate: fmt.Sprintf("version %s of %s, which %s does not have", need.version, need.library, library.label()),
				remedy: fmt.Sprintf("It was linked against a newer %s. Put that one in the run path, or build against the one that it will run with.", need.library),
			}, s.file.name, "needs "+need.version+" from "+need.library)
		}
	}
	return lacking
}

func (a *auditor) reportUnreadable() {
	for _, name := range slices.Sorted(maps.Keys(a.tree.unreadable)) {
		a.problems.add(problem{
			kind: finding.Unknown, severity: finding.Warning, subject: filepath.Base(name), traits: []string{"unreadable"},
			verb: "is", predicate: "unreadable or malformed, and so not audited",
			remedy: "If it is meant to be loaded, check its permissions, and whether it was cut short.",
		}, name, "cannot be read: "+a.tree.unreadable[name].Error())
	}
}
