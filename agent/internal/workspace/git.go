package workspace

import (
	"errors"
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/gitstub"
	"github.com/kiln/kiln/internal/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type gitState struct {
	Digest blob.Digest
	Dirs   []string
	Facts  map[string]blob.Digest
}

func (w *Workspace) writeRepositories(source *kilnv1.Source) error {
	repositories, history := source.GetRepositories(), source.GetHistory()
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&kilnv1.Source{Repositories: repositories, History: history})
	if err = errors.Join(err, gitstub.Check(repositories)); err != nil || blob.Sum(encoded) == w.state.Git.Digest {
		return err
	}
	for _, dir := range w.state.Git.Dirs {
		if IsRealDir(w.Dir(), tree.Parent(dir)) {
			err = errors.Join(err, disk.RemoveAll(w.Private(dir)))
		}
	}
	w.state.Git = gitState{Digest: blob.Sum(encoded), Facts: map[string]blob.Digest{}}
	for i, repository := range repositories {
		if dir := string(repository.GetPath()); IsRealDir(w.Source(), dir) {
			name := filepath.Join(trace.Source, dir, ".git")
			head := proto.CloneOf(repository)
			head.Dirty = false
			data, _ := proto.Marshal(head)
			w.state.Git.Dirs = append(w.state.Git.Dirs, name)
			w.state.Git.Facts[name+trace.GitHead], w.state.Git.Facts[name+trace.GitIndex] = blob.Sum(append(data, history...)), blob.Sum(fmt.Append(nil, repository.GetDirty()))
			root, _ := blob.Parse(history)
			if own, _ := w.pool.trees.Lookup(root, fmt.Sprint(i)); own.Kind != tree.Directory {
				err = errors.Join(err, gitstub.Write(w.Private(name), repository))
			} else {
				err = errors.Join(err, gitstub.WriteFull(w.Private(name), repository, w.pool.trees, own.Digest))
			}
		}
	}
	return err
}

// Repositories returns the delivered .git directories, as paths of a trace.
func (f Files) Repositories() []string { return f.state.Git.Dirs }

// gitFacts has a digest for each of the two paths that stand for a .git in a trace.
func (f Files) gitFacts() map[string]blob.Digest { return f.state.Git.Facts }
