package sdk

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
)

// staleFile is a .la or .pc file that names paths of another machine.
type staleFile struct {
	// name is relative to the SDK.
	name, original string
	stalePaths     []string
	// lostDirs are its -L and -I options whose directories are gone, and not in the SDK either.
	lostDirs []string
	// corrected returns its text for a build that finds the SDK's .la files under home.
	corrected func(home string) string
}

// relocation knows where the directories of the packager's machine are now.
type relocation struct {
	*Report
	inventory
	// moves maps an old directory to names in the SDK. It has several names if several packages shared a prefix.
	moves map[string][]string
}

func (r *Report) staleFiles() (archives, pkgConfigs, misleading []staleFile) {
	l := &relocation{Report: r, inventory: takeInventory(r.host.Files.OnDisk(r.root)), moves: map[string][]string{}}
	// Each file tells where it was, which also helps to correct the others.
	var judges []func() staleFile
	for _, name := range l.inventory.archives {
		judges = append(judges, l.readArchive(name).judge)
	}
	for _, name := range l.inventory.pkgConfigs {
		judges = append(judges, l.readPkgConfig(name).judge)
	}
	for _, judge := range judges {
		if file := judge(); len(file.stalePaths) > 0 && filepath.Ext(file.name) == ".la" {
			archives = append(archives, file)
		} else if len(file.stalePaths) > 0 {
			pkgConfigs = append(pkgConfigs, file)
		} else if len(file.lostDirs) > 0 {
			misleading = append(misleading, file)
		}
	}
	return archives, pkgConfigs, misleading
}

// learn notes that a directory has moved, and so have its parents, as far as the SDK reaches.
func (l *relocation) learn(old, name string) {
	for old = filepath.Clean(old); filepath.IsAbs(old) && old != "/"; old, name = filepath.Dir(old), filepath.Dir(name) {
		if !slices.Contains(l.moves[old], name) {
			l.moves[old] = append(l.moves[old], name)
		}
		if name == "." {
			return
		}
	}
}

// locate returns the name in the SDK of what was at an old path.
func (l *relocation) locate(old string) (string, bool) {
	old = filepath.Clean(old)
	for dir := old; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		for _, moved := range l.moves[dir] {
			if name := filepath.Join(moved, old[len(dir):]); l.has(name) {
				return name, true
			}
		}
	}
	return "", false
}

// locateFile is like locate, but falls back on the file's name. Among files of that name, it picks the one nearest to the referring file.
func (l *relocation) locateFile(old, asker string) (string, bool) {
	if name, found := l.locate(old); found {
		return name, true
	}
	for dir := filepath.Dir(asker); ; dir = filepath.Dir(dir) {
		for _, name := range l.byBase[filepath.Base(old)] {
			if (dir == "." || disk.Within(name, dir)) && l.has(name) {
				return name, true
			}
		}
		if dir == "." {
			return "", false
		}
	}
}

func (r *Report) isGone(path string) bool { return filepath.IsAbs(path) && !r.host.Files.Exists(path) }

func (r *Report) staleFault(kind string, files []staleFile) fault {
	first := filepath.Base(files[0].name)
	f := fault{
		kind: kind, subject: first, traits: []string{first},
		wrong: fmt.Sprintf("%s has a %s file that names paths of another machine", r.label, filepath.Ext(first)),
	}
	if len(files) > 1 {
		f.wrong = fmt.Sprintf("%s has %d %s files that name paths of another machine", r.label, len(files), filepath.Ext(first))
	}
	for _, file := range files {
		f.evidence = append(f.evidence, file.name+": "+strings.Join(file.stalePaths[:min(len(file.stalePaths), 3)], " "))
	}
	return f
}

func (r *Report) archiveFault() fault {
	f := r.staleFault(finding.LibtoolStalePath, r.archives)
	f.severity, f.consequence, f.repaired = finding.Error, "libtool can fail to link against it", "the job was given corrected copies"
	f.remedy = fmt.Sprintf("Run 'kiln doctor --fix %s', or delete its .la files, and ask its vendor not to ship them.", r.path)
	return f
}

func (r *Report) pkgConfigFault() fault {
	f := r.staleFault(finding.PkgConfigStalePath, r.pkgConfigs)
	f.severity, f.consequence, f.repaired = finding.Warning, "pkg-config gives flags that lead nowhere", "the job was given corrected copies"
	f.remedy = "Correct the paths in its .pc files, best by deriving prefix from ${pcfiledir}, or move the SDK to where it was packaged for."
	return f
}
