// Package elfcheck implements the audit: it finds what would keep the ELF files of an installed tree from loading. It runs none
// of them, so it works on any host, and it does not trust the tree.
package elfcheck

import (
	"context"
	"path"
	"path/filepath"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Options say where the tree will run. All may be empty.
type Options struct {
	// Prefix is where the tree expects to be installed. Run paths and absolute symlinks under it lead into the tree.
	Prefix string
	// Arch is the architecture to expect; by default that of most files.
	Arch string
	// SDKs are the roots of the SDKs that the tree was built with. Their stubs count as libraries.
	SDKs []string
	// LibraryDirs are further directories, as from LD_LIBRARY_PATH or -L.
	LibraryDirs []string
	// BuildDirs must not be in a run path.
	BuildDirs []string
	// Allow has globs of symbols and libraries that may stay unresolved.
	Allow []string
	// Image has the system's libraries and the SDKs, for Arch, if they are not this machine's.
	Image rootfs.FS
	// Hidden, if set, is true for the host's paths that the tree's owner may not read.
	Hidden func(path string) bool
}

// Report is what an audit found.
type Report struct {
	// Findings come errors first, and causes before their consequences.
	Findings []*kilnv1.Finding
	// Files is how many ELF files were read.
	Files int
	// Needs has every DT_NEEDED entry of the tree.
	Needs []Need
}

// Need is one library that one file needs.
type Need struct {
	// File is relative to the tree.
	File    string
	Library string
	// ResolvedIn is the library's absolute path, or "" if it was not found. In an SDK, it starts with the root as given.
	ResolvedIn string
}

type auditor struct {
	Options
	tree     *tree
	loader   *loader
	symbols  *symbolCache
	problems *problems
	// open has the symbols that a file's own libraries do not define. Another file of the tree may still provide them.
	open            map[string]*unresolvedSymbol
	unresolvedBytes int
	needs           map[*object][]Need
}

// Tree audits the tree in dir. An error means that there is no verdict.
func Tree(ctx context.Context, dir string, opts Options) (Report, error) {
	opts, err := opts.normal()
	if err != nil {
		return Report{}, err
	}
	t, err := scanTree(ctx, dir, opts.Prefix)
	if err != nil {
		return Report{}, err
	}
	defer t.root.Close()
	t.system = opts.Image
	a := &auditor{
		Options: opts, tree: t, loader: newLoader(t, opts), symbols: &symbolCache{tree: t},
		problems: &problems{}, open: map[string]*unresolvedSymbol{}, needs: map[*object][]Need{},
	}
	a.checkArchitectures()
	a.checkFiles(ctx)
	a.resolveFromTree(ctx)
	a.reportUnreadable()
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	report := Report{Findings: a.problems.findings(), Files: len(t.files)}
	for _, file := range t.files {
		report.Needs = append(report.Needs, a.needs[file]...)
	}
	return report, nil
}

// checkFiles checks every file. Libraries with a missing dependency come last, since a program that loads them may have loaded
// that dependency.
func (a *auditor) checkFiles(ctx context.Context) {
	var later []*object
	for _, file := range a.tree.files {
		if ctx.Err() != nil {
			return
		}
		if s := a.loader.load(ctx, file); len(s.missing) > 0 && !file.isProgram {
			later = append(later, file)
		} else {
			a.checkFile(ctx, s)
		}
	}
	for _, file := range later {
		if ctx.Err() == nil {
			a.checkFile(ctx, a.loader.load(ctx, file))
		}
	}
}

func (a *auditor) checkFile(ctx context.Context, s *scope) {
	for _, name := range s.file.needed {
		need := Need{File: s.file.name, Library: name}
		if library := s.byName[name]; library != nil {
			need.ResolvedIn = library.path
		}
		a.needs[s.file] = append(a.needs[s.file], need)
	}
	if !s.file.isDynamic || s.file.hasWrongArch {
		return
	}
	a.checkRunPath(s.file)
	a.checkLibraries(s)
	a.checkSymbols(ctx, s, a.checkVersions(s))
}

func (o Options) normal() (_ Options, err error) {
	if err := recipe.CheckAllowed(o.Allow); err != nil {
		return o, err
	}
	if o.Arch != "" {
		if o.Arch, err = recipe.Arch(o.Arch); err != nil {
			return o, err
		}
	}
	if o.Prefix != "" {
		o.Prefix = filepath.Clean(o.Prefix)
	}
	o.SDKs, o.LibraryDirs, o.BuildDirs = absolute(o.SDKs), absolute(o.LibraryDirs), absolute(o.BuildDirs)
	return o, nil
}

// systemArch is the architecture of the system's libraries.
func (o Options) systemArch() string {
	if o.Image.IsImage() {
		return o.Arch
	}
	return hostArch
}

func absolute(dirs []string) (paths []string) {
	for _, dir := range dirs {
		if full, err := filepath.Abs(dir); err == nil && dir != "" {
			paths = append(paths, full)
		}
	}
	return paths
}

func (o Options) allows(names ...string) bool {
	for _, glob := range o.Allow {
		for _, name := range names {
			if matches, _ := path.Match(glob, name); matches {
				return true
			}
		}
	}
	return false
}
