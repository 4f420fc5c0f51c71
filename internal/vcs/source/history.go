package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/git"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AddHistory sets History to what PackHistory returns.
func (c *Checkout) AddHistory(ctx context.Context, limit tree.Extent) (err error) {
	if c.History == nil {
		c.History, err = c.PackHistory(ctx, limit)
	}
	return err
}

// PackHistory returns the tree for kilnv1.Source's history. It holds what each repository's HEAD can reach, and no other
// branches. HEAD and the index are as they were at the snapshot, whatever has been committed or staged since.
func (c *Checkout) PackHistory(ctx context.Context, limit tree.Extent) (*tree.Snapshot, error) {
	cache := historyCache(filepath.Join(c.cacheDir, "history"))
	defer cache.evict()
	var members []tree.Member
	for i, h := range c.heads {
		path := string(h.repository.GetPath())
		if verdict, _ := c.kilnIgnoreRules.judge(path, true); path != "" && verdict == excluded {
			continue
		}
		dir := filepath.Join(c.dir, path)
		packer := historyPacker{head: h, dir: dir, git: git.In(dir).With("GIT_NO_REPLACE_OBJECTS=1"), kilnIgnoreRules: c.kilnIgnoreRules, cache: cache}
		files, err := packer.pack(ctx)
		if err != nil {
			return nil, &UnfitError{fmt.Sprintf("packing the history of %s: %v", dir, err)}
		}
		for _, file := range files {
			members = append(members, tree.Member{Path: fmt.Sprint(i, "/", file.Path), OnDisk: file.OnDisk})
		}
	}
	digests := tree.LoadStatCache(c.cacheFile(c.dir) + ".packs")
	history, err := tree.Scan(ctx, members, limit, digests)
	if err == nil {
		_ = digests.Save() // Without it, the next build only reads more.
	}
	return history, err
}

// PackHistoryOf is like PackHistory, for the repositories of an earlier build. It reads the checkout that holds the absolute
// path dir, which must have the build's commits and the same staged changes, if the build had any.
func PackHistoryOf(ctx context.Context, wanted []*kilnv1.Repository, dir, cacheDir string, limit tree.Extent) (*tree.Snapshot, error) {
	top := gitTop(dir)
	if top == "" || len(wanted) == 0 {
		return nil, errors.New("the current directory is in no git checkout")
	}
	top = filepath.Join(top, string(wanted[0].GetSubdirectory()))
	c := &Checkout{dir: top, cacheDir: cacheDir, kilnIgnoreRules: &ignoreRules{top: top, names: []string{kilnIgnore}}}
	for _, repository := range wanted {
		h, err := findHead(ctx, filepath.Join(top, string(repository.GetPath())), repository)
		if err != nil {
			return nil, err
		}
		c.heads = append(c.heads, h)
	}
	return c.PackHistory(ctx, limit)
}

// findHead returns a repository as it was at an earlier build, if the checkout in dir can tell.
func findHead(ctx context.Context, dir string, wanted *kilnv1.Repository) (head, error) {
	if commit := wanted.GetCommit(); commit != "" {
		if _, err := ask(ctx, dir, "cat-file", "-e", commit); err != nil {
			return head{}, fmt.Errorf("%s does not have the commit %.12s", dir, commit)
		}
	} else if len(wanted.GetStaged()) == 0 {
		return head{repository: wanted}, nil
	}
	h, err := describeHead(ctx, dir, string(wanted.GetPath()))
	if err != nil {
		return head{}, err
	}
	if len(wanted.GetStaged()) == 0 {
		h.staged = nil
	} else if !bytes.Equal(h.repository.GetStaged(), wanted.GetStaged()) {
		return head{}, fmt.Errorf("%s no longer has the staged changes of that build", dir)
	}
	h.repository = wanted
	return h, nil
}

// historyPacker makes the files of one repository's .git.
type historyPacker struct {
	head
	dir             string
	git             git.Repository
	kilnIgnoreRules *ignoreRules
	cache           historyCache
}

func (p *historyPacker) pack(ctx context.Context) (members []tree.Member, _ error) {
	files, err := p.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	packs, packErr := p.packs(ctx, files)
	dir, err := p.cache.storeFiles(files)
	if err = errors.Join(packErr, err); err != nil {
		return nil, err
	}
	for _, part := range slices.Concat(packs, []string{dir}) {
		listed, err := tree.List(part)
		if err != nil {
			return nil, err
		}
		members = append(members, listed...)
	}
	return members, nil
}
