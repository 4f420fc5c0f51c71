package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/agent/internal/dircopy"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

// branchesKept is how many git branches of one key have a workspace of their own.
const branchesKept = 3

const branchFile = "branch"

// Request asks for a workspace.
type Request struct {
	Key string
	// Seed is the key of another owner's workspaces. The first workspace of Key may start as a copy of one of them.
	Seed string
	// Branch is the tree's git branch. Each branch keeps a workspace, so that switching back to it rebuilds nothing.
	Branch string
	// Copyable says that the job sees every workspace at the same path and will reuse its content, so a copy of another one is useful.
	Copyable bool
	// RecordsKey is a SHA-256 of the job's secrets, or nil.
	RecordsKey []byte
}

// Acquire returns a workspace, to be released by the caller. It waits only for one that is about to be released.
func (p *Pool) Acquire(ctx context.Context, request Request) (*Workspace, error) {
	if err := recipe.CheckName(request.Key); err != nil {
		return nil, fmt.Errorf("the workspace's key: %w", err)
	}
	if recipe.CheckName(request.Seed) != nil {
		request.Seed = ""
	}
	for {
		released := p.released.Next()
		if w, original := p.claim(request); w != nil {
			if original != nil {
				w = p.startAsCopy(ctx, w, original)
			}
			if err := w.open(request.Branch); err != nil {
				p.Drop(w)
				return nil, err
			}
			return w, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// startAsCopy fills w from another workspace and returns it.
// If the copy fails, it returns the other one instead, unless that has a different owner.
func (p *Pool) startAsCopy(ctx context.Context, w, original *Workspace) *Workspace {
	if os.Mkdir(w.Dir(), 0o700) != nil || w.copyFrom(ctx, original) != nil {
		_ = disk.RemoveAll(w.Dir()) // What stays has no state, and is emptied by its next user.
		if original.key == w.key {
			w, original = original, w
		}
	}
	p.Drop(original)
	return w
}

// copyFrom copies another workspace into w. The state is copied last, so an interrupted copy has none and is not reused.
func (w *Workspace) copyFrom(ctx context.Context, original *Workspace) error {
	names := slices.Concat(ContentDirs, []string{parkedDir, savedDir, recordsFile})
	if disk.Exists(original.Private(auditFile)) {
		names = append(names, auditFile)
	}
	for _, name := range append(names, stateFile) {
		if err := (dircopy.Copier{}).Copy(ctx, original.Private(name), w.Private(name)); err != nil {
			return err
		}
	}
	return nil
}

// idleWorkspace is one that no attempt holds.
type idleWorkspace struct {
	dir, branch string
	// usedAt is zero for a workspace that has no state.
	usedAt int64
}

// claim returns a workspace, and one to copy into it if it is new. It returns none if the caller should wait.
func (p *Pool) claim(request Request) (w, original *Workspace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hold := func(dir string) *Workspace {
		p.held[dir] = &Workspace{pool: p, key: request.Key, recordsKey: request.RecordsKey, Dirs: Dirs(dir)}
		return p.held[dir]
	}
	idle, held, unused := p.workspacesOf(request.Key)
	own := slices.IndexFunc(idle, func(w idleWorkspace) bool { return w.branch == request.Branch })
	switch {
	case own >= 0:
		return hold(idle[own].dir), nil
	case slices.ContainsFunc(held, func(w *Workspace) bool { return w.closing.Load() }):
		return nil, nil
	case len(idle) == 0:
		return hold(unused), p.holdSeed(request)
	case request.Copyable && len(idle)+len(held) < branchesKept && idle[len(idle)-1].usedAt != 0:
		return hold(unused), hold(idle[0].dir)
	}
	return hold(idle[len(idle)-1].dir), nil
}

// holdSeed holds the seed's workspace for the same branch, or else its most recently used one. It returns nil if there is none.
// A workspace with no branch is the last choice, since it built a tag or a bisection, which is further from anyone's work.
func (p *Pool) holdSeed(request Request) *Workspace {
	if request.Seed == "" || !request.Copyable {
		return nil
	}
	idle, _, _ := p.workspacesOf(request.Seed)
	idle = slices.DeleteFunc(idle, func(w idleWorkspace) bool { return w.usedAt == 0 })
	if len(idle) == 0 {
		return nil
	}
	i := slices.IndexFunc(idle, func(w idleWorkspace) bool { return w.branch != "" && w.branch == request.Branch })
	if i < 0 {
		i = slices.IndexFunc(idle, func(w idleWorkspace) bool { return w.branch != "" })
	}
	dir := idle[max(0, i)].dir
	p.held[dir] = &Workspace{pool: p, key: request.Seed, Dirs: Dirs(dir)}
	p.held[dir].MarkClosing() // The guard's next job waits for it, and does not make another.
	return p.held[dir]
}

// workspacesOf returns a key's idle workspaces with the most recently used first, its held ones, and a free path for a new one.
func (p *Pool) workspacesOf(key string) (idle []idleWorkspace, held []*Workspace, unused string) {
	for n := 0; n < branchesKept || unused == ""; n++ {
		switch dir := filepath.Join(p.dir, fmt.Sprintf("%s.%d", key, n)); {
		case p.held[dir] != nil:
			held = append(held, p.held[dir])
		case disk.Exists(dir):
			branch, _ := os.ReadFile(dir + "/" + branchFile)
			state, _ := disk.Lstat(dir + "/" + stateFile)
			idle = append(idle, idleWorkspace{dir, string(branch), state.Mtime})
		default:
			unused = cmp.Or(unused, dir)
		}
	}
	slices.SortFunc(idle, func(a, b idleWorkspace) int { return cmp.Compare(b.usedAt, a.usedAt) })
	return idle, held, unused
}

// TryHold holds a directory for a short while, or returns nil if it is held.
func (p *Pool) TryHold(key, dir string) *Workspace {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held[dir] != nil {
		return nil
	}
	w := &Workspace{pool: p, key: key, Dirs: Dirs(dir)}
	w.MarkClosing() // A job that arrives meanwhile waits, and does not make another.
	p.held[dir] = w
	return w
}

// Released returns a channel that closes when a directory may have become free.
func (p *Pool) Released() <-chan struct{} { return p.released.Next() }

// Drop ends a hold, and saves nothing.
func (p *Pool) Drop(w *Workspace) {
	p.mu.Lock()
	delete(p.held, w.Dir())
	p.mu.Unlock()
	p.released.Notify()
}
