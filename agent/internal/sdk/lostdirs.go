package sdk

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

var searchOption = regexp.MustCompile(`[\s:=]"?(-[IL])[ \t]*("[^"]*"|(?:\\ |[^\s"])+)`)

// lostDirs returns the -I and -L options whose directories do not exist.
func (p *pkgConfig) lostDirs() (options []string) {
	for _, line := range pkgConfigFlags.FindAllString(p.text, -1) {
		line, _, _ = strings.Cut(line, "#")
		for _, match := range searchOption.FindAllStringSubmatch(line, -1) {
			if dir := p.expand(strings.Trim(match[2], `"`)); p.isGone(dir) && !slices.Contains(options, match[1]+dir) {
				options = append(options, match[1]+dir)
			}
		}
	}
	return options
}

// lostDirFaults are only notes, since compilers and linkers ignore a directory that does not exist.
func (r *Report) lostDirFaults() (faults []fault) {
	for _, format := range []struct{ extension, kind string }{{".la", finding.LibtoolStalePath}, {".pc", finding.PkgConfigStalePath}} {
		f := fault{
			kind: format.kind, severity: finding.Note,
			wrong:       fmt.Sprintf("%s names search directories that do not exist in its %s files", r.label, format.extension),
			consequence: "that matters only if a build needs what was in them",
			remedy:      "Take those options out of the files, or point them to where the libraries and headers are now.",
		}
		for _, file := range r.misleading {
			if filepath.Ext(file.name) != format.extension {
				continue
			}
			if f.subject == "" {
				f.subject = filepath.Base(file.name)
			}
			f.evidence = append(f.evidence, file.name+": "+strings.Join(file.lostDirs[:min(len(file.lostDirs), 3)], " "))
		}
		f.traits = []string{f.subject, "search directories"}
		if f.subject != "" {
			faults = append(faults, f)
		}
	}
	return faults
}
