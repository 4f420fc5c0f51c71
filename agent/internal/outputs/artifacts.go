package outputs

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/tree"
)

// Match matches patterns in the build directory, and in the tree.
func Match(env jobenv.Env, patterns []string, unmatched func(pattern string)) []tree.Member {
	found := artifactSet{isFile: map[string]bool{}, added: map[string]bool{}}
	for _, pattern := range patterns {
		matched := false
		for _, dir := range slices.Compact([]string{env.Places.HostBuild, env.Dirs.Source()}) {
			matched = workspace.IsRealDir(dir, "") && found.addMatches(dir, pattern) || matched
		}
		if !matched {
			unmatched(pattern)
		}
	}
	return found.members
}

type artifactSet struct {
	members []tree.Member
	isFile  map[string]bool // by path in the tree; false for a directory
	added   map[string]bool // by path on disk
}

// addMatches follows no symlink, which a job could point at anything that the agent can read.
func (s *artifactSet) addMatches(dir, pattern string) (matched bool) {
	_ = doublestar.GlobWalk(os.DirFS(dir), pattern, func(match string, _ fs.DirEntry) error {
		if !workspace.IsRealDir(dir, path.Dir(match)) {
			return nil
		}
		matched = true
		// A directory brings what is in it.
		return filepath.WalkDir(dir+"/"+match, func(onDisk string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				s.add(path.Clean(onDisk[len(dir)+1:]), path.Clean(onDisk))
			}
			return nil
		})
	}, doublestar.WithNoFollow())
	return matched
}

// add leaves a file out if it is there already, or if one from the other directory has its place.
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
