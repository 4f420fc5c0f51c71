package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const maxEmptyDirs = 64

// emptyDirs are the directories that git or configure has reported as empty.
type emptyDirs []string

var emptyDirNotice = lazyPattern(`^-[0-9a-f]{40} (\S+)$|no configuration information is in (\S+)|^Submodule path '([^']+)' not initialized|^Skipping submodule '([^']+)'`)

func (d *emptyDirs) read(text string) {
	isStatus := len(text) > 42 && text[0] == '-' && text[41] == ' '
	if len(*d) == maxEmptyDirs || !isStatus && !hasAnyPrefix(text, "configure: WARNING: no conf", "Submodule path ", "Skipping submodule ") {
		return
	}
	if m := emptyDirNotice().FindStringSubmatch(text); m != nil {
		*d = append(slices.Clip(*d), path.Clean(strings.Join(m[1:], "")))
	}
}

// describeSubmodule reports a missing submodule if the missing file belongs in one of the empty directories.
func (d emptyDirs) describeSubmodule(f *kilnv1.Finding, c cause) {
	dir := d.emptyDirOf(f, c)
	if dir == "" {
		return
	}
	f.Kind, f.Subject = finding.SubmoduleMissing, dir
	f.Summary = fmt.Sprintf("%s has no sources, and is most likely a git submodule that is not checked out. %s", dir, f.Summary)
	f.Remedy = "Run git submodule update --init --recursive. If " + dir + " is no submodule, see that it is complete and configured."
}

func (d emptyDirs) emptyDirOf(f *kilnv1.Finding, c cause) string {
	missed, level := f.GetSubject(), 0
	lacksMakefile := f.GetKind() == finding.MakeRuleMissing && c.value("needer") == "" && c.from != fromConfigure && len(c.dirs) > 1
	if lacksMakefile {
		inner := c.dirs[len(c.dirs)-1]
		missed, level = path.Join(inner.path, missed), inner.level
	}
	for _, dir := range d {
		if strings.Contains("/"+missed, "/"+dir+"/") {
			return dir
		}
	}
	// A Makefile sends make into a directory that is there, but has none of its own; a build directory would be unconfigured.
	name := path.Base(path.Dir(missed))
	if level > 0 && f.GetSubject() == "makefile" && !strings.Contains(strings.ToLower(name), "build") && !strings.Contains(missed, "-prefix/") {
		return name
	}
	return ""
}
