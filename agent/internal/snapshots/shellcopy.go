package snapshots

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kiln/kiln/agent/internal/dircopy"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/disk"
)

// ErrGone says that no workspace or snapshot has the files that an attempt left.
var ErrGone = errors.New("the workspace is gone")

// ShellCopy is a private copy of a workspace for one shell. No build ever uses its files.
type ShellCopy struct {
	workspace.Dirs
	// Job describes the attempt that left the files. It is nil for an empty workspace, and for one that an earlier release kept.
	Job *JobInfo

	store *Store
	// origin is the workspace whose path the copy has taken, if any. That workspace's own files are at parked meanwhile.
	origin *workspace.Workspace
	parked string
}

// CopyRequest asks for a copy of what an attempt left.
type CopyRequest struct {
	Key, Attempt string
	// InPlace puts the copy at the path where the attempt ran.
	// Without a sandbox that path is in the makefiles, so make in a copy elsewhere would write to the workspace itself.
	InPlace bool
	// Waiting is called whenever the request has to wait for a directory that is in use.
	Waiting func()
}

func (s *Store) newShellCopy() *ShellCopy {
	return &ShellCopy{store: s, Dirs: workspace.Dirs(s.newScratch())}
}

// EmptyForShell returns a workspace with nothing in it.
func (s *Store) EmptyForShell() (*ShellCopy, error) {
	l := s.newShellCopy()
	for _, name := range workspace.ContentDirs {
		if err := os.MkdirAll(l.Private(name), 0o700); err != nil {
			return nil, errors.Join(err, l.Remove())
		}
	}
	return l, nil
}

// CopyForShell returns a copy of what an attempt left, taken from a snapshot or from a workspace that has not been used since.
func (s *Store) CopyForShell(ctx context.Context, request CopyRequest) (*ShellCopy, error) {
	original, err := s.await(ctx, request, func() (string, error) { return s.find(request) })
	if err != nil {
		return nil, err
	}
	l, left := s.newShellCopy(), readManifest(original.Dir())
	err = ErrGone
	if left.Attempt == request.Attempt { // Else a build came between finding and holding it.
		l.Job, err = left.Job, s.copy(ctx, dircopy.Copier{Lenient: true}, original.Dir(), l.Dir(), workspace.ContentDirs)
	}
	s.pool.Drop(original)
	if err == nil && request.InPlace {
		err = s.putInPlace(ctx, l, request, left.Origin)
	}
	if err != nil {
		return nil, errors.Join(err, l.Remove())
	}
	return l, nil
}

// find returns the directory with an attempt's files. It looks at the snapshots last, since a manifest moves there from its workspace.
func (s *Store) find(request CopyRequest) (dir string, _ error) {
	s.parking.Lock()
	defer s.parking.Unlock()
	parked, _ := os.ReadDir(s.scratch)
	for _, entry := range parked { // It is held until it is back.
		if left := readManifest(s.scratch + "/" + entry.Name()); left.Attempt == request.Attempt {
			return left.Origin, nil
		}
	}
	for _, list := range []func() []workspace.Kept{s.pool.List, s.List} {
		all := list()
		if i := slices.IndexFunc(all, func(kept workspace.Kept) bool {
			return kept.Key == request.Key && readManifest(kept.Dir).Attempt == request.Attempt
		}); i >= 0 {
			return all[i].Dir, nil
		}
	}
	return "", ErrGone
}

// await holds the directory that locate names, once that is free.
func (s *Store) await(ctx context.Context, request CopyRequest, locate func() (string, error)) (*workspace.Workspace, error) {
	for {
		released := s.pool.Released()
		dir, err := locate()
		if err != nil {
			return nil, err
		}
		if w := s.pool.TryHold(request.Key, dir); w != nil {
			return w, nil
		}
		request.Waiting()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// putInPlace moves the copy to dir. It has no state and no manifest, so if the agent dies meanwhile, the next build starts from nothing.
func (s *Store) putInPlace(ctx context.Context, l *ShellCopy, request CopyRequest, dir string) (err error) {
	if l.origin, err = s.await(ctx, request, func() (string, error) { return dir, nil }); err != nil {
		return err
	}
	l.origin.UnmarkClosing() // A shell takes long, so a build goes elsewhere.
	s.parking.Lock()
	defer s.parking.Unlock()
	parked := s.newScratch()
	if err := os.Rename(dir, parked); err == nil {
		l.parked = parked
	} else if !disk.IsAbsent(err) {
		return err
	}
	if err := os.Rename(l.Dir(), dir); err != nil {
		return err
	}
	l.Dirs = workspace.Dirs(dir)
	return nil
}

// Remove deletes the copy, and puts back the workspace that it displaced.
func (l *ShellCopy) Remove() error {
	if l.origin != nil {
		l.origin.MarkClosing()
		defer l.store.pool.Drop(l.origin)
	}
	if err := disk.RemoveAll(l.Dir()); err != nil || l.parked == "" {
		return errors.Join(err, disk.RemoveAll(l.parked))
	}
	l.store.parking.Lock()
	defer l.store.parking.Unlock()
	return os.Rename(l.parked, l.origin.Dir())
}
