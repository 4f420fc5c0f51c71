package revision

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
)

// OfCheckout returns an exporter for the project in dir, which lies in a user's checkout. The exporter locks a directory below
// cacheDir until release is called.
func OfCheckout(ctx context.Context, dir, cacheDir string) (e *Exporter, release func(), err error) {
	facts, err := git.In(dir).Lines(ctx, "rev-parse", "--absolute-git-dir", "--show-toplevel", "--show-prefix")
	if err != nil {
		return nil, nil, err
	} else if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, nil, err
	}
	facts = append(facts, "", "") // At the top there is no prefix.
	e = &Exporter{GitDir: facts[0], Subdir: facts[2], Locate: checkout(facts[1]).locate, RunsFilters: true}
	for n := 0; ; n++ { // Another kiln may be at work on the same checkout.
		e.Dir = filepath.Join(cacheDir, fmt.Sprintf("%.24s.%d", blob.Sum([]byte(dir)), n))
		lock := flock.New(e.Dir + ".lock")
		if locked, err := lock.TryLock(); locked || err != nil {
			return e, func() { _ = lock.Unlock() }, err
		}
	}
}

// checkout is the top directory of a user's checkout.
type checkout string

// locate finds a submodule's git directory without fetching. A submodule that the user has not initialised stays empty, as it
// does in their builds.
func (top checkout) locate(ctx context.Context, s Submodule) (string, error) {
	var gitDirs []string
	if dir := filepath.Join(string(top), s.Path); disk.Exists(dir + "/.git") {
		gitDir, _ := git.In(dir).Line(ctx, "rev-parse", "--absolute-git-dir")
		gitDirs = append(gitDirs, gitDir)
	}
	// git keeps a submodule's repository here even after the submodule was moved or removed.
	if kept := filepath.Join(s.ParentGitDir, "modules", s.Name); filepath.IsLocal(s.Name) && disk.Exists(kept+"/HEAD") {
		gitDirs = append(gitDirs, kept)
	}
	for _, gitDir := range gitDirs {
		if _, err := Resolve(ctx, git.At(gitDir), s.Commit); err == nil {
			return gitDir, nil
		}
	}
	if gitDirs != nil {
		return "", fmt.Errorf("the submodule %s lacks its commit %.12s; run 'git fetch' in it", s.Path, s.Commit)
	}
	return "", nil
}
