package mirror

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/revision"
)

// Locator finds the submodules of a commit, for a revision.Exporter. It is not safe for concurrent use.
type Locator struct {
	cache *Cache
	// addresses holds the addresses of the mirrors that the Locator has returned, by directory.
	addresses map[string]Address
	// allowed, if set, holds the only addresses that the Locator may fetch.
	allowed func(context.Context) map[string]Address
}

// Locator returns a Locator for a commit that the repository's maintainers have accepted.
func (c *Cache) Locator() *Locator {
	return &Locator{cache: c, addresses: map[string]Address{c.GitDir(): c.Repository}}
}

// RestrictedLocator returns a Locator for an untrusted commit. It fetches only from addresses that the submodules of trusted
// commits use, so that a pull request cannot make the coordinator call other hosts or read other repositories.
func (c *Cache) RestrictedLocator(trusted []string) *Locator {
	wary, known := c.Locator(), c.Locator()
	wary.allowed = func(ctx context.Context) map[string]Address {
		for _, commit := range trusted {
			known.explore(ctx, c.GitDir(), commit, 0)
		}
		trusted = nil
		return known.addresses
	}
	return wary
}

// explore locates a commit's submodules recursively. A submodule that cannot be located allows no further address.
func (l *Locator) explore(ctx context.Context, gitDir, commit string, depth int) {
	const deepest = 8
	submodules, _ := revision.Submodules(ctx, gitDir, commit)
	for _, s := range submodules {
		if found, _ := l.Locate(ctx, s); found != "" && depth < deepest {
			l.explore(ctx, found, s.Commit, depth+1)
		}
	}
}

// Locate fetches a submodule's commit if it must. One with no address stays empty, as git leaves it.
func (l *Locator) Locate(ctx context.Context, s revision.Submodule) (string, error) {
	if s.URL == "" {
		return "", nil
	}
	address, err := l.addresses[s.ParentGitDir].Submodule(s.URL)
	if err == nil {
		err = l.allow(ctx, address)
	}
	if err == nil {
		err = l.cache.need(ctx, address, s.Commit)
	}
	if err != nil {
		return "", fmt.Errorf("the submodule %.200q: %w", s.Path, err)
	}
	l.addresses[l.cache.gitDir(address)] = address
	return l.cache.gitDir(address), nil
}

func (l *Locator) allow(ctx context.Context, a Address) error {
	if l.allowed != nil && l.allowed(ctx)[l.cache.gitDir(a)] != a {
		return errors.New("no guarded branch has a submodule at its address, and a pull request may use no other")
	} else if a.Scheme != Local {
		return nil
	}
	path, _ := filepath.EvalSymlinks(a.Path)
	if dir, err := filepath.EvalSymlinks(l.cache.LocalSubmodules); err != nil || l.cache.LocalSubmodules == "" || !disk.Within(path, dir) {
		return fmt.Errorf("%s is a path on the coordinator, and no directory below the guard's --local-submodules", a)
	}
	return nil
}
