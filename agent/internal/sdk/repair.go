package sdk

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Repair is how a job gets a corrected view of an SDK.
type Repair struct {
	// Home is the value for NAME_HOME. It is the SDK's own path, or a shadow (a copy made of symlinks) if corrected files cannot be mounted.
	Home     string
	Overlays []Overlay
	// SearchPaths has each variable once. They add to a project's flags, where LDFLAGS would replace its defaults.
	SearchPaths []SearchPath
	// Defaults are variables to set unless the recipe sets them.
	Defaults []*kilnv1.Variable
	// Findings say what was repaired, and what could not be. None is an error.
	Findings []*kilnv1.Finding
	// Made has the summaries of the faults that were repaired.
	Made []string
}

// Overlay mounts the corrected file From over the SDK's file To.
type Overlay struct{ From, To string }

// SearchPath has directories to put at the front of a variable.
type SearchPath struct {
	Variable string
	Dirs     []string
}

// Repair writes a corrected view into the empty directory dir, which jobs must see at the same path.
func (r *Report) Repair(dir string, canMount bool) (Repair, error) {
	repair := Repair{Home: r.path, Defaults: r.compiler.defaults()}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = r.correctFiles(&repair, dir, canMount)
	}
	if err == nil && r.layout != nil {
		repair.search(r.layoutPaths(repair.Home)...)
	}
	if err == nil && len(r.stubs) > 0 {
		var paths []SearchPath
		paths, err = r.linkDriver(filepath.Join(dir, "driver"))
		repair.search(paths...)
	}
	if err != nil {
		return Repair{}, fmt.Errorf("making a corrected view of %s: %w", r.path, err)
	}
	for _, f := range r.faults() {
		found := f.finding(max(f.severity, finding.Warning), cmp.Or(f.repaired, f.consequence))
		repair.Findings = append(repair.Findings, found)
		if f.repaired != "" {
			repair.Made = append(repair.Made, found.GetSummary())
		}
	}
	return repair, nil
}

func (r *Report) correctFiles(repair *Repair, dir string, canMount bool) error {
	files, copies := slices.Concat(r.archives, r.pkgConfigs), filepath.Join(dir, "corrected")
	if len(files) == 0 {
		return nil
	}
	if !canMount {
		copies = filepath.Join(dir, "shadow")
		repair.Home = copies
	}
	for _, file := range files {
		path := filepath.Join(copies, file.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(file.corrected(repair.Home)), 0o666); err != nil {
			return err
		}
		if canMount {
			repair.Overlays = append(repair.Overlays, Overlay{From: path, To: filepath.Join(r.root, file.name)})
		}
		// A nested package stays off the path, as it would be if it were sound.
		if parent := filepath.Dir(file.name); filepath.Ext(file.name) == ".pc" && prefixOf(parent) == "." {
			repair.search(SearchPath{"PKG_CONFIG_PATH", []string{filepath.Join(repair.Home, parent)}})
		}
	}
	if canMount {
		return nil
	}
	return r.fillShadow(copies, ".")
}

func (r *Repair) search(paths ...SearchPath) {
	for _, path := range paths {
		at := slices.IndexFunc(r.SearchPaths, func(p SearchPath) bool { return p.Variable == path.Variable })
		if at < 0 {
			at, r.SearchPaths = len(r.SearchPaths), append(r.SearchPaths, SearchPath{Variable: path.Variable})
		}
		for _, dir := range path.Dirs {
			if !slices.Contains(r.SearchPaths[at].Dirs, dir) {
				r.SearchPaths[at].Dirs = append(r.SearchPaths[at].Dirs, dir)
			}
		}
	}
}
