// Package gitdir writes the .git directories of a tree on an agent, and makes sure that git gives no wrong answer in them.
//
// A source comes without its history until a build needs it. Its .git is then a stub, which knows only HEAD and the nearest tags.
// A Supervisor watches the git commands ("questions") of a step, and stops the step at one that the stub would answer wrongly.
package gitdir

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/gitstub"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// State is what Write has put into a tree. It can be encoded with gob. The zero State is that of a tree with no .git.
type State struct {
	// Full is true if the source came with its history.
	Full bool
	Dirs []Dir
}

// Dir is one .git. Its three digests change when git's answers may, other than by a change to the tree's files.
type Dir struct {
	// Path is the checkout's directory relative to the top of the tree, or "" for the top itself.
	Path string
	// Head digests the commit, its branch and its nearest tags. It is the same with and without the history.
	Head blob.Digest
	// Index digests whether the checkout is dirty, and what is staged. It is also the same with and without the history.
	Index blob.Digest
	// History digests what only a full .git has beside the commits: all tags, the shallow state, excludes and settings.
	// It is zero for a stub, whose answers do not depend on it.
	History blob.Digest

	// Input digests everything that the directory was written from, and Written digests its files as Write left them.
	Input, Written blob.Digest
	// Packs has the content of each file in objects/pack, so that a new commit does not copy the old ones again.
	Packs map[string]blob.Digest
}

// GitDir returns the path of the .git itself, from the top of the tree.
func (d Dir) GitDir() string { return tree.Join(d.Path, ".git") }

// Paths lists the Path of each Dir.
func (s State) Paths() (paths []string) {
	for _, dir := range s.Dirs {
		paths = append(paths, dir.Path)
	}
	return paths
}

func (s State) find(path string) (Dir, bool) {
	if i := slices.IndexFunc(s.Dirs, func(d Dir) bool { return d.Path == path }); i >= 0 {
		return s.Dirs[i], true
	}
	return Dir{}, false
}

// Write creates the .git directories of source in sourceDir. It skips those that are unchanged since last, the previous result.
// The tree's files must have their final times, and trees must hold the source's history, if it has one.
// After an error, the tree is in no known state.
func Write(sourceDir string, source *kilnv1.Source, trees *tree.Reader, last State) (State, error) {
	if err := gitstub.Check(source.GetRepositories()); err != nil {
		return State{}, err
	}
	state := State{Full: len(source.GetHistory()) > 0}
	historyRoot, _ := blob.Parse(source.GetHistory()) // None is the zero digest, an empty tree.
	for i, repository := range source.GetRepositories() {
		path := string(repository.GetPath())
		if !isRealDir(sourceDir, path) { // A submodule that .kilnignore leaves out has no directory.
			continue
		}
		history, err := trees.Lookup(historyRoot, fmt.Sprint(i))
		if err != nil {
			return State{}, err
		}
		earlier, _ := last.find(path)
		dir, err := writer{filepath.Join(sourceDir, path), repository, trees, history}.update(earlier)
		if err != nil {
			return State{}, fmt.Errorf("writing %s: %w", dir.GitDir(), err)
		}
		state.Dirs = append(state.Dirs, dir)
	}
	var err error
	for _, dir := range last.Dirs {
		if _, stays := state.find(dir.Path); !stays && isRealDir(sourceDir, dir.Path) {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(sourceDir, dir.GitDir())))
		}
	}
	return state, err
}

// describe returns a Dir with the digests that follow from the source alone.
func (w writer) describe() (Dir, error) {
	r := w.repository
	head := proto.CloneOf(r)
	head.Dirty, head.Staged = false, nil
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(head)
	dir := Dir{Path: string(r.GetPath()), Head: blob.Sum(encoded), Index: blob.Sum(fmt.Append(nil, r.GetDirty(), r.GetStaged()))}
	dir.Input = blob.Sum(fmt.Append(nil, dir.Head, r.GetDirty(), w.history.Digest))
	if w.isFull() {
		var digests []blob.Digest
		for _, name := range []string{"packed-refs", "shallow", "info/exclude", "config"} {
			entry, lookupErr := w.trees.Lookup(w.history.Digest, name)
			digests, err = append(digests, entry.Digest), cmp.Or(err, lookupErr)
		}
		dir.History = blob.Sum(fmt.Append(nil, digests))
	}
	return dir, err
}

// isRealDir reports whether path is a directory below top, with no symlink on the way. A job can leave one anywhere.
func isRealDir(top, path string) bool {
	dir := filepath.Join(top, path)
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && resolved == dir && disk.Within(dir, top) && disk.IsDir(dir)
}
