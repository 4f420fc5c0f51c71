package elfcheck

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
)

func (a *auditor) checkRunPath(file *object) {
	for _, entry := range file.runPath {
		p := problem{kind: finding.BadRunPath, subject: entry, verb: "has"}
		switch dir := filepath.Clean(entry); {
		case filepath.Base(dir) == "stubs" && !a.isOwnDirectory(entry, file):
			p.severity, p.traits = finding.Error, []string{"stubs"}
			p.predicate = "the stubs directory " + entry + " in the run path, where the loader looks before it looks for the real library"
			p.remedy = "Name the stubs with -L or -Wl,-rpath-link only, never with -rpath or -R."
		case a.isBuildDir(dir):
			p.severity, p.traits = finding.Warning, []string{"build"}
			p.predicate = "the build directory " + entry + " in the run path, which will be gone, or someone else's, where the tree is used"
			p.remedy = "Install with the build system rather than by copying, and give -rpath only the prefix or a path from $ORIGIN."
		default:
			continue
		}
		a.problems.add(p, file.name, "has "+entry+" in its run path")
	}
}

// isOwnDirectory recognises a directory of the tree that only happens to be called stubs.
func (a *auditor) isOwnDirectory(entry string, file *object) bool {
	return slices.ContainsFunc(a.loader.expand(entry, file), func(dir string) bool {
		name, inTree := a.tree.inner(dir)
		var libraries []string
		for _, o := range a.tree.files {
			if inTree && filepath.Dir(o.name) == name {
				libraries = append(libraries, filepath.Base(o.name))
			}
		}
		return len(libraries) > 0 && !slices.ContainsFunc(libraries, isDriverLibrary)
	})
}

// isBuildDir reports whether dir is in a build directory. A prefix or an SDK that lies inside a build directory does not count.
func (o Options) isBuildDir(dir string) bool {
	return slices.ContainsFunc(o.BuildDirs, func(build string) bool {
		isKept := func(kept string) bool { return kept != "" && disk.Within(dir, kept) && disk.Within(kept, build) }
		return disk.Within(dir, build) && !isKept(o.Prefix) && !slices.ContainsFunc(o.SDKs, isKept)
	})
}

func isDriverLibrary(name string) bool {
	return stem(name) == "libcuda" || strings.HasPrefix(name, "libnvidia-") || stem(name) == "libnvcuvid"
}
