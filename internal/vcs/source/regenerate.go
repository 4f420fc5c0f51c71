package source

import (
	"maps"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/tree"
)

// checkoutTimeSpread is how far apart the times of files may be that git or tar wrote together.
const checkoutTimeSpread = time.Second

var (
	m4Include       = regexp.MustCompile(`include\(\[?([^\])\s]+)`)
	automakeInclude = regexp.MustCompile(`(?m)^include\s+(\S+)`)
)

// autotoolsTree compares the times of a tree's configure and Makefile.in with those of their sources.
type autotoolsTree struct {
	dir      string
	snapshot *tree.Snapshot
	modified map[string]bool
}

// editedAutotoolsSources lists the sources that are newer than the configure or the Makefile.in that the tree ships.
func editedAutotoolsSources(dir string, snapshot *tree.Snapshot, modified map[string]bool) []string {
	if _, shipped := snapshot.Time("configure"); !shipped {
		return nil
	}
	var scripts, makefiles, macros, fragments []string
	for name := range snapshot.Times() {
		stem, isAutomake := strings.CutSuffix(name, ".am")
		switch base := path.Base(name); {
		case base == "configure":
			scripts = append(scripts, name)
		case strings.HasSuffix(base, ".m4"):
			macros = append(macros, name)
		case isAutomake && has(snapshot, stem+".in"):
			makefiles = append(makefiles, stem)
		case isAutomake, strings.HasSuffix(base, ".mk"), strings.HasPrefix(base, "Makefile.") && base != "Makefile.in":
			fragments = append(fragments, name)
		}
	}
	t := autotoolsTree{dir, snapshot, modified}
	edited := t.editedAutomakeSources(makefiles, fragments)
	for _, script := range scripts {
		edited = append(edited, t.editedConfigureSources(script, macros)...)
	}
	return edited
}

func has(snapshot *tree.Snapshot, name string) bool {
	_, sent := snapshot.Time(name)
	return sent
}

// newerThan returns those of the sources that were edited after a file was generated at the given time.
func (t autotoolsTree) newerThan(generated int64, sources ...string) (newer []string) {
	for _, name := range sources {
		written, sent := t.snapshot.Time(name)
		if lead := time.Duration(written - generated); sent && (lead > checkoutTimeSpread || lead > 0 && t.modified[name]) {
			newer = append(newer, name)
		}
	}
	return newer
}

func (t autotoolsTree) editedConfigureSources(script string, macros []string) []string {
	top := tree.Parent(script)
	inputs := []string{script + ".ac", script + ".in", tree.Join(top, "aclocal.m4"), tree.Join(top, "acinclude.m4")}
	if !has(t.snapshot, inputs[0]) && !has(t.snapshot, inputs[1]) { // It was written by hand.
		return nil
	}
	generated, _ := t.snapshot.Time(script)
	edited, newMacros := t.newerThan(generated, inputs[:2]...), t.newerThan(generated, macros...)
	if len(newMacros) == 0 {
		return edited
	}
	// A release may hold m4 files that are data, and newer than configure. An include can be
	// computed, though, so a file that git calls modified counts for the top's script in any case.
	included := t.included(inputs, m4Include, func(_, name string) string { return path.Join(top, name) })
	return append(edited, slices.DeleteFunc(newMacros, func(name string) bool { return !included[name] && (top != "" || !t.modified[name]) })...)
}

// editedAutomakeSources lists the automake sources that are newer than their Makefile.in. The makefiles are named without
// ".am".
func (t autotoolsTree) editedAutomakeSources(makefiles, fragments []string) (edited []string) {
	oldest := int64(math.MaxInt64)
	for _, makefile := range makefiles {
		generated, _ := t.snapshot.Time(makefile + ".in")
		oldest = min(oldest, generated)
		edited = append(edited, t.newerThan(generated, makefile+".am")...)
	}
	if len(makefiles) == 0 {
		return nil
	}
	fragments = t.newerThan(oldest, fragments...)
	for _, makefile := range makefiles {
		generated, _ := t.snapshot.Time(makefile + ".in")
		if len(t.newerThan(generated, fragments...)) == 0 { // Most builds read no file here.
			continue
		}
		included := t.included([]string{makefile + ".am"}, automakeInclude, func(from, name string) string { return automakePath(makefile, from, name) })
		edited = append(edited, t.newerThan(generated, slices.Sorted(maps.Keys(included))...)...)
	}
	return edited
}

// automakePath resolves the name in an include line of the file from, which is part of makefile.
func automakePath(makefile, from, name string) string {
	if rest, fromTop := strings.CutPrefix(name, "$(top_srcdir)/"); fromTop {
		return path.Clean(rest)
	}
	name = strings.TrimPrefix(name, "$(srcdir)/")
	for _, ownDir := range []string{"%reldir%/", "%D%/"} {
		if rest, beside := strings.CutPrefix(name, ownDir); beside {
			return path.Join(tree.Parent(from), rest)
		}
	}
	return path.Join(tree.Parent(makefile), name)
}

// included returns the files that roots include, directly or not, and the roots themselves.
func (t autotoolsTree) included(roots []string, include *regexp.Regexp, resolve func(from, name string) string) map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		if seen[from] || !has(t.snapshot, from) {
			continue
		}
		seen[from] = true
		text, _ := os.ReadFile(t.dir + "/" + from) // If it has gone since the scan, the upload notices.
		for _, match := range include.FindAllSubmatch(text, -1) {
			queue = append(queue, resolve(from, string(match[1])))
		}
	}
	return seen
}
