package workspace

import (
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
)

// Repositories returns the delivered .git directories, as paths of a trace.
func (f Files) Repositories() (dirs []string) {
	for _, dir := range f.state.Git.Dirs {
		dirs = append(dirs, trace.Source+"/"+dir.GitDir())
	}
	return dirs
}

// gitFacts has a digest for each of the two paths that stand for a .git in a trace.
// So a command that has asked git only for the commit does not run again when a file is edited.
func (f Files) gitFacts() map[string]blob.Digest {
	facts := map[string]blob.Digest{}
	for _, dir := range f.state.Git.Dirs {
		path := trace.Source + "/" + dir.GitDir()
		facts[path+trace.GitHead], facts[path+trace.GitIndex] = blob.Sum(append(dir.Head[:], dir.History[:]...)), dir.Index
	}
	return facts
}

// HasHistory reports whether the .git directories have the full history, and are not stubs.
func (f Files) HasHistory() bool { return f.state.Git.Full }
