package source

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

// listPlain lists a tree that is not in git: everything, less the ignore files' patterns.
func listPlain(dir string, outer outerRules, limit tree.Extent) (*listing, error) {
	rules := newPlainRules(dir, outer)
	l := &listing{}
	err := filepath.WalkDir(dir, func(onDisk string, entry fs.DirEntry, err error) error {
		if err != nil || onDisk == dir {
			return err
		}
		path, err := filepath.Rel(dir, onDisk)
		if err != nil {
			return err
		}
		switch isSent, isSearched, err := rules.judge(path, entry.IsDir()); {
		case err != nil:
			return err
		case isSent:
			l.files = append(l.files, listed{path: path, isDir: entry.IsDir()})
		case entry.IsDir() && !isSearched:
			return fs.SkipDir
		}
		return tree.Extent{Files: int64(len(l.files))}.Check(limit)
	})
	return l, err
}

// plainRules choose the files of a tree that git does not track.
type plainRules struct {
	git, kiln *ignoreRules
	outer     outerRules
	// keepsGenerated sends what the autotools have generated, though git ignores it.
	keepsGenerated bool
}

// newPlainRules returns the rules for dir. A release tarball is sent whole. A tree that looks like one, but may be the user's
// own project, is sent without its ignored files, except those that the autotools generated.
func newPlainRules(dir string, outer outerRules) plainRules {
	r := plainRules{git: &ignoreRules{top: dir, names: []string{gitIgnore}}, kiln: &ignoreRules{top: dir, names: []string{kilnIgnore}}, outer: outer}
	r.keepsGenerated = isReleaseTarball(dir)
	if r.keepsGenerated && !outer.gitLooksIn && !disk.Exists(dir+"/autom4te.cache") {
		r.git.names = nil
	}
	return r
}

var generatedByAutotools = regexp.MustCompile(
	`(^|/)(configure|Makefile\.in|[^/]*config\.h\.in|aclocal\.m4|libtool\.m4|lt[^/]*\.m4|ltmain\.sh|config\.(guess|sub)|ar-lib|compile|depcomp|install-sh|missing|test-driver|ylwrap)$`)

// judge reports whether a path is sent, and whether a directory that is not sent may still hold files that are.
func (r plainRules) judge(name string, isDir bool) (isSent, isSearched bool, _ error) {
	byGit, gitErr := r.git.judge(name, isDir)
	byKiln, kilnErr := r.kiln.judge(name, isDir)
	if err := cmp.Or(gitErr, kilnErr); err != nil || byKiln == excluded || path.Base(name) == ".git" {
		return false, false, err
	}
	isIgnored := byGit == excluded || byGit != included && r.outer.ignore(name, isDir)
	return !isIgnored || r.keepsGenerated && !isDir && generatedByAutotools.MatchString(name), r.keepsGenerated, nil
}

// isReleaseTarball reports whether dir came with a configure script that its own .gitignore names.
// That .gitignore describes the developers' checkout, and would drop what the release ships.
func isReleaseTarball(dir string) bool {
	verdict, _ := (&ignoreRules{top: dir, names: []string{gitIgnore}}).judge("configure", false)
	return verdict == excluded && disk.Exists(dir+"/configure") && !disk.Exists(dir+"/config.status")
}
