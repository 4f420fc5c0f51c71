package outputs

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Match returns the files that match patterns in the build directory and in the tree. It stops early if ctx ends.
func Match(ctx context.Context, env jobenv.Env, patterns []string, unmatched func(pattern string)) []tree.Member {
	found := newArtifactSet()
	for _, pattern := range patterns {
		matched := false
		for _, dir := range slices.Compact([]string{env.Places.HostBuild, env.Dirs.Source()}) {
			matched = workspace.IsRealDir(dir, "") && found.addMatches(ctx, dir, pattern) || matched
		}
		if !matched {
			unmatched(pattern)
		}
	}
	return found.members
}

// untilDone is a file system whose directories cannot be listed once its context has ended.
type untilDone struct {
	fs.StatFS
	ctx context.Context
}

func (u untilDone) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := u.ctx.Err(); err != nil {
		return nil, err
	}
	return fs.ReadDir(u.StatFS, name)
}

type artifactSet struct {
	members []tree.Member
	isFile  map[string]bool // by path in the tree; false for a directory
	added   map[string]bool // by path on disk
}

func newArtifactSet() artifactSet {
	return artifactSet{isFile: map[string]bool{}, added: map[string]bool{}}
}

// addMatches follows no symlink, which a job could point at anything that the agent can read.
func (s *artifactSet) addMatches(ctx context.Context, dir, pattern string) (matched bool) {
	files, _ := os.DirFS(dir).(fs.StatFS) // Its documentation says that it is one.
	_ = doublestar.GlobWalk(untilDone{files, ctx}, pattern, func(match string, _ fs.DirEntry) error {
		if !workspace.IsRealDir(dir, path.Dir(match)) {
			return nil
		}
		matched = true
		// A directory that matches adds everything in it.
		return filepath.WalkDir(dir+"/"+match, func(onDisk string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				s.add(path.Clean(onDisk[len(dir)+1:]), path.Clean(onDisk))
			}
			return nil
		})
	}, doublestar.WithNoFollow())
	return matched
}

// add skips a file that is in the set already, or whose path a file from the other directory has taken.
func (s *artifactSet) add(name, onDisk string) {
	if _, taken := s.isFile[name]; taken || s.added[onDisk] {
		return
	}
	for dir := tree.Parent(name); dir != ""; dir = tree.Parent(dir) {
		if s.isFile[dir] {
			return
		}
		s.isFile[dir] = false
	}
	s.isFile[name], s.added[onDisk] = true, true
	s.members = append(s.members, tree.Member{Path: name, OnDisk: onDisk})
}
