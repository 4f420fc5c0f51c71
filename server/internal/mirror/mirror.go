// Package mirror keeps bare copies of a remote repository and of its submodules.
//
// Addresses, ref names and .gitmodules are untrusted input. None of it reaches git as an option or a refspec.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/revision"
)

// Cache holds the mirrors of one repository, and recreates any that were deleted. It is safe for concurrent use.
type Cache struct {
	// Dir is absolute, as are Forbidden and LocalSubmodules.
	Dir        string
	Repository Address
	// Token, if set, is the password for the repository's host.
	Token string
	// Forbidden is a directory in which no repository may lie.
	Forbidden string
	// LocalSubmodules, if set, is the one directory of this machine in which submodules may.
	LocalSubmodules string

	fetching sync.Mutex
}

// GitDir is the mirror of the repository itself.
func (c *Cache) GitDir() string { return c.gitDir(c.Repository) }

func (c *Cache) gitDir(a Address) string {
	return filepath.Join(c.Dir, fmt.Sprintf("%.24s.git", blob.Sum([]byte(a.String()))))
}

// Update fetches the branches and tags, and a commit that these may lack. also is a ref of the forge's own that should have it, or "".
func (c *Cache) Update(ctx context.Context, commit, also string) error {
	return c.fetch(ctx, c.Repository, commit, also)
}

// Need is like Update, but does nothing if the mirror already has the commit.
func (c *Cache) Need(ctx context.Context, commit string) error {
	return c.need(ctx, c.Repository, commit)
}

func (c *Cache) need(ctx context.Context, a Address, commit string) error {
	if c.has(ctx, a, commit) {
		return nil
	}
	return c.fetch(ctx, a, commit, "")
}

func (c *Cache) has(ctx context.Context, a Address, commit string) bool {
	_, err := revision.Resolve(ctx, git.At(c.gitDir(a)), commit)
	return err == nil
}

func (c *Cache) fetch(ctx context.Context, a Address, commit, also string) error {
	if !IsHash(commit) {
		return fmt.Errorf("%.80q is not a commit's hash", commit)
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if err := create(ctx, c.gitDir(a), commit); err != nil {
		return err
	} else if err := c.fetchRefs(ctx, a, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err != nil {
		return err
	}
	var err error
	for _, source := range []string{also, commit} { // Not every server gives out a commit by its hash.
		if source != "" && !c.has(ctx, a, commit) {
			err = c.fetchRefs(ctx, a, source)
		}
	}
	if !c.has(ctx, a, commit) {
		return errors.Join(fmt.Errorf("%s has no commit %.12s", a, commit), err)
	}
	return nil
}

func (c *Cache) fetchRefs(ctx context.Context, a Address, refspecs ...string) error {
	// A gc in the background would outlive the coordinator.
	command := []string{"-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false", "-c", "core.hooksPath=/dev/null",
		"fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules"}
	_, err := c.call(ctx, git.At(c.gitDir(a)), a, fetchTime, command, refspecs...)
	if err != nil {
		removeLocks(c.gitDir(a))
	}
	return err
}

// create makes an empty mirror, for hashes like this one, unless there is one.
func create(ctx context.Context, gitDir, hash string) error {
	if disk.Exists(gitDir + "/HEAD") {
		return nil
	}
	draft, format := gitDir+".draft", "sha1"
	if len(hash) == 64 {
		format = "sha256"
	}
	if err := errors.Join(disk.RemoveAll(gitDir), disk.RemoveAll(draft), os.MkdirAll(draft, 0o700)); err != nil {
		return err
	} else if _, err := git.At(draft).With("GIT_DEFAULT_HASH="+format, "GIT_TEMPLATE_DIR=").Run(ctx, "init", "--quiet", "--bare"); err != nil {
		return err
	}
	return os.Rename(draft, gitDir)
}

// removeLocks clears what a killed git leaves, which would fail every later fetch.
func removeLocks(gitDir string) {
	_ = filepath.WalkDir(gitDir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".lock") {
			_ = os.Remove(path)
		}
		return nil
	})
}
