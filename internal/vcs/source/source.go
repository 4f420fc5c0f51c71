// Package source takes a snapshot of a working tree. It never writes into the tree.
package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// UnfitError says why a tree cannot be built as it is, and how to fix it.
type UnfitError struct{ reason string }

func (e *UnfitError) Error() string { return e.reason }

// Checkout is a working tree at one moment.
type Checkout struct {
	*tree.Snapshot
	Repositories []*kilnv1.Repository
	// NewlyUntracked are files that git does not track, and that the last build did not send.
	NewlyUntracked []string
	// Withheld are untracked files that look like secrets, and are not in the snapshot.
	Withheld []string
	// Edited and Regenerate are as in kilnv1.Source.
	Edited     [][]byte
	Regenerate bool

	// History is nil until AddHistory.
	History *tree.Snapshot

	dir, cacheDir string
	cache         *tree.StatCache
	heads         []head
	members       []tree.Member
	// kilnIgnoreRules are the rules of .kilnignore.
	kilnIgnoreRules *ignoreRules
	secrets         secretFinder
}

func (c *Checkout) cacheFile(dir string) string {
	return filepath.Join(c.cacheDir, blob.Sum([]byte(dir)).String()[:32])
}

// Take makes a snapshot of the working tree at the absolute path dir. It keeps what makes the next one quick in cacheDir.
func Take(ctx context.Context, dir, cacheDir string, limit tree.Extent) (*Checkout, error) {
	c, err := TakeCommit(ctx, dir, cacheDir, limit)
	if err != nil {
		return nil, err
	} else if err := refuseLFSPointers(c.members); err != nil {
		return nil, err
	}
	modified := map[string]bool{}
	for _, h := range c.heads {
		for _, name := range h.modified {
			modified[name] = true
		}
	}
	sources := editedAutotoolsSources(dir, c.Snapshot, modified)
	c.Regenerate = len(sources) > 0
	c.Edited = editOrder(c.Snapshot, slices.AppendSeq(sources, maps.Keys(modified)))
	return c, nil
}

// TakeCommit is Take for a commit that was checked out only to be built. The times of its files mean nothing.
func TakeCommit(ctx context.Context, dir, cacheDir string, limit tree.Extent) (*Checkout, error) {
	c, cache := &Checkout{dir: dir, cacheDir: cacheDir}, make(chan *tree.StatCache, 1)
	go func() { cache <- tree.LoadStatCache(c.cacheFile(dir)) }()
	found, err := list(ctx, dir, limit)
	if err != nil {
		return nil, err
	}
	c.cache = <-cache
	c.members, err = c.choose(dir, found)
	if err == nil {
		c.Snapshot, err = tree.Scan(ctx, c.members, limit, c.cache)
	}
	heads, gitErr := found.awaitHeads()
	if err != nil {
		return nil, err
	}
	c.heads = heads
	for _, h := range heads {
		c.Repositories = append(c.Repositories, h.repository)
	}
	return c, gitErr
}

// Source returns the checkout as the coordinator takes it.
func (c *Checkout) Source() *kilnv1.Source {
	source := &kilnv1.Source{Tree: c.Root[:], Repositories: c.Repositories, Edited: c.Edited, Regenerate: c.Regenerate}
	if c.History != nil {
		source.History = c.History.Root[:]
	}
	return source
}

// Changed lists the blobs that are new since the last remembered checkout of this directory.
func (c *Checkout) Changed() []blob.Digest { return c.cache.Changed() }

// Remember records that this checkout was sent.
func (c *Checkout) Remember() error { return errors.Join(c.cache.Save(), c.secrets.save()) }

// listing has the files of a tree before .kilnignore is applied.
type listing struct {
	files []listed
	inGit bool
	// heads are still being described while the files are scanned.
	heads []func() (head, error)
}

type listed struct {
	path    string
	tracked bool
	isDir   bool
}

func (l *listing) awaitHeads() ([]head, error) {
	var heads []head
	for _, wait := range l.heads {
		h, err := wait()
		if err != nil {
			return nil, err
		}
		heads = append(heads, h)
	}
	return heads, nil
}

func list(ctx context.Context, dir string, limit tree.Extent) (*listing, error) {
	top := gitTop(dir)
	if top == "" {
		return listPlain(dir, outerRules{}, limit)
	}
	l := &listing{inGit: true}
	if err := l.addRepository(ctx, dir, ""); err != nil {
		return nil, err
	} else if top == dir || slices.ContainsFunc(l.files, func(f listed) bool { return f.tracked }) {
		return l, nil
	}
	// A tarball that was unpacked inside a repository is not part of it. Files that the repository ignores are still not sent.
	outer, err := findOuterRules(ctx, top, dir)
	if err != nil {
		return nil, err
	}
	return listPlain(dir, outer, limit)
}

func (c *Checkout) choose(dir string, found *listing) ([]tree.Member, error) {
	c.kilnIgnoreRules = &ignoreRules{top: dir, names: []string{kilnIgnore}, only: map[string]bool{}}
	for _, f := range found.files {
		if path.Base(f.path) == kilnIgnore {
			c.kilnIgnoreRules.only[tree.Parent(f.path)] = true
		}
	}
	named, err := readNamedFiles(dir, slices.Collect(maps.Keys(c.kilnIgnoreRules.only)))
	if err != nil {
		return nil, err
	}
	members := make([]tree.Member, 0, len(found.files))
	var secretCandidates []tree.Member
	realDirs := realDirs{top: dir, known: map[string]bool{"": true}}
	for _, f := range named.addUnlisted(dir, withoutDownloads(dir, found.files)) {
		verdict, err := c.kilnIgnoreRules.judge(f.path, f.isDir)
		member := tree.Member{Path: f.path, OnDisk: dir + "/" + f.path}
		switch {
		case err != nil:
			return nil, err
		case verdict == excluded, !realDirs.has(tree.Parent(f.path)):
			continue
		case path.Base(f.path) == "config.status" && disk.Exists(member.OnDisk):
			return nil, configured(f.path)
		}
		members = append(members, member)
		if f.tracked || f.isDir {
			continue
		}
		if !named.has(f.path) {
			secretCandidates = append(secretCandidates, member)
		}
		if found.inGit && !c.cache.Knows(f.path) {
			c.NewlyUntracked = append(c.NewlyUntracked, f.path)
		}
	}
	c.secrets = secretFinder{cacheFile: c.cacheFile(dir) + ".harmless", inGit: found.inGit}
	return c.withhold(members, c.secrets.find(secretCandidates)), nil
}

func (c *Checkout) withhold(members []tree.Member, paths []string) []tree.Member {
	isWithheld := map[string]bool{}
	for _, path := range paths {
		isWithheld[path] = true
	}
	c.Withheld, c.NewlyUntracked = paths, slices.DeleteFunc(c.NewlyUntracked, func(path string) bool { return isWithheld[path] })
	return slices.DeleteFunc(members, func(m tree.Member) bool { return isWithheld[m.Path] })
}

func configured(status string) error {
	remedy := "run 'make distclean', or have .gitignore or " + kilnIgnore + " name what configure and make wrote"
	if dir := tree.Parent(status); dir != "" {
		remedy = fmt.Sprintf("add the line /%s/ to %s if that is a build directory, or run 'make distclean' there", dir, kilnIgnore)
	}
	return &UnfitError{fmt.Sprintf("the tree holds %s, so this machine's configure results and objects would be sent; %s", status, remedy)}
}

// realDirs checks that a path and all its parents are directories. git still lists the files of a directory that has been
// replaced by a symlink.
type realDirs struct {
	top   string
	known map[string]bool
}

func (r realDirs) has(dir string) bool {
	isReal, known := r.known[dir]
	if !known {
		info, err := os.Lstat(r.top + "/" + dir)
		// Any other error is for the scan to report.
		isReal = r.has(tree.Parent(dir)) && (err == nil && info.IsDir() || err != nil && !disk.IsAbsent(err))
		r.known[dir] = isReal
	}
	return isReal
}
