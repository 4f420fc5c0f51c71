// Package revision reads commits of a git repository, and never changes that repository or its checkout.
package revision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/source"
)

// Exporter checks commits out, in a directory of its own that borrows the repository's objects. It is not safe for concurrent use.
type Exporter struct {
	// GitDir is the repository's git directory, and Dir is the exporter's working directory. Both are absolute.
	GitDir, Dir string
	// Locate returns a git directory that has a submodule's commit, or "" to leave the submodule empty.
	Locate func(context.Context, Submodule) (string, error)
	// Subdir is where the project lies in the repository, if not at its top.
	Subdir string
	// Pins replace the commits of submodules, by their paths.
	Pins map[string]string
	// WriteLimit, if set, limits what one Take writes, ignored files included. A few git objects can expand to terabytes.
	WriteLimit *tree.Extent
	// RunsFilters has files pass through the git filters that the repository has set up, such as that of Git LFS.
	// It is for a user's own checkout, since a filter is any command.
	RunsFilters bool
	// Absent has the paths of the submodules that the last Take left empty.
	Absent []string

	written  tree.Extent
	pointers []pointer
}

// Project returns the directory that Take has written.
func (e *Exporter) Project() string { return filepath.Join(e.Dir, "tree", e.Subdir) }

// Take checks a commit out and makes a snapshot of it. If branch is not empty, HEAD is on a branch of that name. The snapshot
// can be read until the next Take.
func (e *Exporter) Take(ctx context.Context, commit, branch string, limit tree.Extent) (*source.Checkout, error) {
	e.Absent, e.written, e.pointers = nil, tree.Extent{}, nil
	if err := e.export(ctx, e.GitDir, "", commit, branch); err != nil {
		return nil, errors.Join(err, disk.RemoveAll(e.Dir)) // git may have left a lock.
	} else if !disk.IsDir(e.Project()) {
		return nil, fmt.Errorf("commit %.12s has no %s", commit, e.Subdir)
	}
	checkout, err := source.TakeCommit(ctx, e.Project(), e.Dir+"/cache", limit)
	if err != nil {
		return nil, err
	}
	return checkout, e.refusePointers(checkout, commit)
}

// isolatedRepository returns the repository in dir, isolated from the user's git configuration. It runs no filter or hook, and converts no
// line endings.
func isolatedRepository(dir string) git.Repository {
	return git.In(dir).With("GIT_DIR="+dir+"/.git", "GIT_WORK_TREE="+dir, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TEMPLATE_DIR=")
}

// export writes the repository that lies at path in the tree.
func (e *Exporter) export(ctx context.Context, gitDir, path, commit, branch string) error {
	dir := filepath.Join(e.Dir, "tree", path)
	if err := e.measure(ctx, gitDir, commit); err != nil {
		return err
	} else if err := shareObjects(ctx, git.At(gitDir), dir); err != nil {
		return err
	}
	submodules, err := Submodules(ctx, gitDir, commit)
	if err == nil {
		err = checkOut(ctx, dir, commit, branch, submodules)
	}
	if err == nil {
		err = e.applyFilters(ctx, gitDir, path)
	}
	for i := 0; i < len(submodules) && err == nil; i++ {
		submodules[i].Path = tree.Join(path, submodules[i].Path)
		err = e.exportSubmodule(ctx, submodules[i])
	}
	return err
}

func (e *Exporter) exportSubmodule(ctx context.Context, s Submodule) error {
	const deepest = 1024 // A submodule can name its own parent.
	top, _ := filepath.EvalSymlinks(filepath.Join(e.Dir, "tree"))
	dir := filepath.Join(top, s.Path)
	if resolved, _ := filepath.EvalSymlinks(dir); resolved != dir || !disk.Within(dir, top) || dir == top || len(s.Path) > deepest {
		return fmt.Errorf("the submodule %.200q lies outside the tree, or too deep in it", s.Path)
	}
	s.Commit = cmp.Or(e.Pins[s.Path], s.Commit)
	gitDir, err := e.Locate(ctx, s)
	if err != nil {
		return err
	} else if gitDir == "" {
		e.Absent = append(e.Absent, s.Path)
		return errors.Join(disk.RemoveAll(dir), os.Mkdir(dir, 0o777))
	}
	return e.export(ctx, gitDir, s.Path, s.Commit, "")
}

// shareObjects makes dir a repository that shares the objects of another through git's alternates, and has a copy of its tags.
func shareObjects(ctx context.Context, from git.Repository, dir string) error {
	objects, objectsErr := from.Path(ctx, "objects")
	tags, tagsErr := from.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	if err := cmp.Or(objectsErr, tagsErr, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	if !disk.Exists(dir + "/.git/HEAD") {
		format, _ := from.Line(ctx, "config", "--local", "extensions.objectformat") // For SHA-1 there is none.
		if _, err := isolatedRepository(dir).With("GIT_DEFAULT_HASH="+cmp.Or(format, "sha1")).Run(ctx, "init", "--quiet"); err != nil {
			return err
		}
	}
	err := errors.Join(os.WriteFile(dir+"/.git/objects/info/alternates", []byte(objects+"\n"), 0o666), os.WriteFile(dir+"/.git/packed-refs", tags, 0o666),
		disk.RemoveAll(dir+"/.git/refs/heads"), disk.RemoveAll(dir+"/.git/shallow"))
	if shallow, absent := os.ReadFile(filepath.Dir(objects) + "/shallow"); absent == nil {
		err = errors.Join(err, os.WriteFile(dir+"/.git/shallow", shallow, 0o666))
	}
	return err
}

// checkOut touches only the files that differ, so that the snapshot need read no others.
func checkOut(ctx context.Context, dir, commit, branch string, submodules []Submodule) error {
	repository := isolatedRepository(dir)
	if err := cmp.Or(dropSubmodules(ctx, dir, submodules), forgetSmudged(ctx, dir)); err != nil {
		return err
	} else if err := os.WriteFile(dir+"/.git/HEAD", []byte(commit+"\n"), 0o666); err != nil {
		return err
	}
	commands := [][]string{{"read-tree", "-u", "--reset", commit}, {"clean", "-ffdxq"}}
	if ref := "refs/heads/" + branch; branch != "" {
		commands = append(commands, []string{"-c", "core.logAllRefUpdates=false", "update-ref", ref, commit}, []string{"-c", "core.logAllRefUpdates=false", "symbolic-ref", "HEAD", ref})
	}
	for _, command := range commands {
		if _, err := repository.Run(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}

// dropSubmodules removes the submodules that the next commit lacks, since git would leave their directories behind.
func dropSubmodules(ctx context.Context, dir string, kept []Submodule) error {
	index, err := isolatedRepository(dir).Run(ctx, "ls-files", "--stage", "-z")
	before := gitlinks(index, 1)
	for _, s := range kept {
		delete(before, s.Path)
	}
	for path := range before {
		err = errors.Join(err, disk.RemoveAll(filepath.Join(dir, path)))
	}
	return err
}
