package advice

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

// These patterns find the directories of headers and of libraries below a prefix.
var (
	includePatterns = []string{"include", "include/*", "include/*/*", "*/include", "targets/*/include"}
	libraryPatterns = []string{"lib", "lib64", "lib/*-linux-gnu", "*/lib", "*/lib64", "targets/*/lib", "lib*/stubs", "targets/*/lib/stubs"}
	// otherPrefixes are where software is often installed outside the compiler's own search.
	otherPrefixes = []string{"usr/local", "usr/local/*", "opt/*", "opt/*/*", "usr/lib64/*mpi*", "usr/lib/*-linux-gnu/*mpi*", "usr/lib/*-linux-gnu/hdf5/*"}
)

// outsideDirs returns directories outside the workspace: those of the job's SDKs first, then the system's own, and then the rest.
func (a *adviser) outsideDirs(patterns, system []string) (dirs []string) {
	var others []string
	for _, sdk := range a.SDKs {
		if found := a.Files.Glob(sdk.Dir, patterns...); sdk.IsGiven {
			dirs = append(dirs, found...)
		} else {
			others = append(others, found...)
		}
	}
	for _, prefix := range a.Files.Glob("/", otherPrefixes...) {
		if a.ctx.Err() == nil && a.exists(prefix) {
			others = append(others, a.Files.Glob(prefix, patterns[:2]...)...)
		}
	}
	return slices.DeleteFunc(slices.Concat(dirs, system, others), a.isForeign)
}

var architectureInPath = regexp.MustCompile(`/(x86_64|aarch64|sbsa|powerpc64le|ppc64le|i.86|arm)-linux`)

// isForeign reports whether a directory is for another processor.
func (a *adviser) isForeign(dir string) bool {
	m := architectureInPath.FindStringSubmatch(dir)
	return m != nil && strings.NewReplacer("sbsa", "aarch64", "powerpc64le", "ppc64le").Replace(m[1]) != a.Arch
}

func (a *adviser) outsideIncludeDirs() []string {
	// The C++ library's and the kernel's directories have headers named like those of other packages.
	system := slices.DeleteFunc(a.Files.Glob("/usr/include", "*", recipe.Triplet(a.Arch)+"/*"), func(dir string) bool {
		return slices.Contains([]string{"c++", "linux", "asm", "asm-generic", "bits", "sys", "bsd"}, path.Base(dir))
	})
	return a.outsideDirs(includePatterns, system)
}

func (a *adviser) systemLibraryDirs() []string { return elfcheck.SystemLibraryDirs(a.Files, a.Arch) }

func (a *adviser) outsideLibraryDirs() []string {
	return a.outsideDirs(libraryPatterns, a.systemLibraryDirs())
}

// firstWith returns the first of the directories that has one of the files, or "".
func (a *adviser) firstWith(dirs []string, names ...string) string {
	for _, dir := range dirs {
		if a.ctx.Err() == nil && slices.ContainsFunc(names, func(name string) bool { return a.exists(dir + "/" + name) }) {
			return dir
		}
	}
	return ""
}

// reach says how a recipe gets to a directory outside the workspace.
type reach struct {
	// owner says whose directory it is, and path spells it so that it is right on every node.
	owner, path string
	// first is what the recipe needs before that, with a space after it. It may be "".
	first string
}

func (a *adviser) reachOf(dir string) reach {
	i := slices.IndexFunc(a.SDKs, func(sdk SDK) bool { return disk.Within(dir, sdk.Dir) && sdk.Dir != "/usr" && sdk.Dir != "/" })
	if i < 0 {
		return reach{owner: dir, path: dir}
	}
	sdk := a.SDKs[i]
	r := reach{owner: fmt.Sprintf("%s (%s)", sdk.Name, dir), path: "${" + recipe.HomeVariable(sdk.Name) + "}" + dir[len(sdk.Dir):]}
	if !sdk.IsGiven {
		r.first = fmt.Sprintf("The recipe does not ask for that SDK: add sdks: {%s: \"*\"}. ", sdk.Name)
	}
	return r
}

// staleDirs returns a sentence about the directories outside the workspace that a command names, and that do not exist.
func (q *inquiry) staleDirs(dirs []string) string {
	for _, dir := range dirs {
		if q.isInWorkspace(dir) || q.exists(dir) || slices.ContainsFunc(q.SDKs, func(sdk SDK) bool { return disk.Within(dir, sdk.Dir) }) {
			continue
		}
		sentence := "The command looks in " + dir + ", which does not exist"
		if found := q.mentions(func(text string) bool { return strings.Contains(text, path.Dir(dir)) && path.Dir(dir) != "/" }); len(found) > 0 {
			sentence += "; " + found[0].at.String() + " names it"
		}
		return sentence + ". "
	}
	return ""
}

var packageName = regexp.MustCompile(`(?m)^([a-z0-9][\w+.-]*?)(?::|-(?:\d+:)?\d[^\s-]*-\S+ +: )`)

// findPackage asks the system's package tool, without the network, which package has a file. pattern is a glob.
func (q *inquiry) findPackage(what, pattern string) remedy {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
	said := cmp.Or(q.Ask(q.ctx, "apt-file", "search", "--regexp", "--", expression), q.Ask(q.ctx, "dnf", "--cacheonly", "--quiet", "provides", pattern))
	var names []string
	for _, m := range packageName.FindAllStringSubmatch(said, -1) {
		if !slices.Contains(names, m[1]) && !strings.HasSuffix(m[1], "-cross") {
			names = append(names, m[1])
		}
	}
	const mostNames = 3
	if len(names) == 0 || len(names) > mostNames {
		return remedy{}
	}
	change := "Have it installed on the node, or build in an image and add it under packages."
	if q.InImage {
		change = "Add it under packages in the recipe."
	}
	return advise("%s is not on this system. It comes with the package %s. %s", what, strings.Join(names, " or "), change).about(names...)
}
