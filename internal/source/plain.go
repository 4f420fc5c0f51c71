package source

import (
	"cmp"
	"io/fs"
	"path/filepath"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/tree"
)

// listPlain lists a tree that is not in git: everything, less the ignore files' patterns.
func listPlain(dir string, outer outerRules, limit tree.Extent) (*listing, error) {
	gitRules, kilnRules := &ignoreRules{top: dir, names: []string{gitIgnore}}, &ignoreRules{top: dir, names: []string{kilnIgnore}}
	if isReleaseTarball(dir) {
		gitRules.names = nil
	}
	l := &listing{}
	err := filepath.WalkDir(dir, func(onDisk string, entry fs.DirEntry, err error) error {
		if err != nil || onDisk == dir {
			return err
		}
		path, err := filepath.Rel(dir, onDisk)
		if err != nil {
			return err
		}
		byGit, gitErr := gitRules.judge(path, entry.IsDir())
		byKiln, kilnErr := kilnRules.judge(path, entry.IsDir())
		isIgnored := byGit == excluded || byKiln == excluded || byGit != included && outer.ignore(path, entry.IsDir())
		switch err := cmp.Or(gitErr, kilnErr); {
		case err != nil:
			return err
		case !isIgnored && entry.Name() != ".git":
			l.files = append(l.files, listed{path: path, isDir: entry.IsDir()})
		case entry.IsDir():
			return fs.SkipDir
		}
		return tree.Extent{Files: int64(len(l.files))}.Check(limit)
	})
	return l, err
}

// isReleaseTarball reports whether dir came with a configure script that its own .gitignore names.
// That .gitignore describes the developers' checkout, and would drop what the release ships.
func isReleaseTarball(dir string) bool {
	verdict, _ := (&ignoreRules{top: dir, names: []string{gitIgnore}}).judge("configure", false)
	return verdict == excluded && disk.Exists(dir+"/configure") && !disk.Exists(dir+"/config.status")
}
